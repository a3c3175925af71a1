"""The output of libfabric's `fi_info`, short or verbose (`-v`), and of `fi_info -l`."""

import re
from dataclasses import dataclass, field

NO_DATA = -61
_FIELD = re.compile(
    r"(?<![\w-])(fi_info|provider|prov_name|fabric|domain|name|type|caps|fi_\w+_attr|nic):(?: +(.*))?$",
)
_FAILURE = re.compile(r"fi_getinfo(?:\(\))?: (-\d+)")
_ENDPOINT_SUFFIX = re.compile(r"-(?:rdm|dgrm)$")
_NAMED_BLOCKS = {"fi_domain_attr": "domain", "fi_fabric_attr": "fabric"}


@dataclass
class Entry:
    """One way to use one device. Only the verbose form shows `caps`."""

    provider: str = ""
    fabric: str = ""
    domain: str = ""
    type: str = ""
    caps: frozenset[str] = frozenset()

    @property
    def device(self) -> str:
        return _ENDPOINT_SUFFIX.sub("", self.domain)

    @property
    def core_provider(self) -> str:
        """`tcp` for `tcp;ofi_rxm`."""
        return self.provider.partition(";")[0]


@dataclass
class FiInfo:
    entries: list[Entry] = field(default_factory=list)
    error: int | None = None
    """What `fi_getinfo` returned, if it failed: -61 means that nothing matched."""

    def devices(self, provider: str) -> list[str]:
        """The provider's distinct devices. One device yields up to three entries."""
        return sorted({entry.device for entry in self.entries if entry.core_provider == provider and entry.device})


def parse_fi_info(text: str) -> FiInfo:
    info = FiInfo()
    entry, block = Entry(), ""
    for line in text.splitlines():
        if failure := _FAILURE.search(line):
            info.error = int(failure[1])
        elif found := _FIELD.search(line.rstrip()):
            key, value = found[1], (found[2] or "").strip()
            if key in ("provider", "fi_info"):
                entry, block = Entry(provider=value), ""
                info.entries.append(entry)
            elif key == "nic" or key.endswith("_attr"):
                block = key
            elif key == "prov_name":
                entry.provider = value
            elif key == "caps" and not block:
                entry.caps = frozenset(re.findall(r"FI_\w+", value))
            elif key == "name" and block in _NAMED_BLOCKS:
                setattr(entry, _NAMED_BLOCKS[block], value)
            elif key in ("fabric", "domain", "type") and block in ("", "fi_ep_attr"):
                setattr(entry, key, value)
    info.entries = [entry for entry in info.entries if entry.provider]
    return info


def parse_providers(text: str) -> list[str]:
    """The providers that libfabric was built with. A name here proves no device."""
    return re.findall(r"^([\w;-]+):[ \t\r]*\n\s+version:", text, re.MULTILINE)
