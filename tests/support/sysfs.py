"""RDMA devices as the kernel lays them out, below any folder."""


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def add_port(root, device, *, rate=400, usable=True, driver="mlx5_core", card=None, net=None, **said):
    """Adds a device with one port, or changes it."""
    home = root / "sys/class/infiniband" / device
    pci = home / (card or f"{device}.0")
    port = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "link_layer": "InfiniBand", **said}
    write(home / "ports/1", {**port, "rate": f"{rate} Gb/sec (4X NDR)", "counters/symbol_error": 0})
    write(pci, {f"infiniband_verbs/uverbs-{device}/dev": "231:192", f"net/{net or device}/mtu": 9000})
    link(pci / "driver", driver)
    link(home / "device", pci.name)
    write(root, {f"dev/infiniband/uverbs-{device}": ""})
    if not usable:
        (root / f"dev/infiniband/uverbs-{device}").unlink()


def eight_rails(root, rails=8):
    """Its management card is as fast as the rails, and has one of two ports in the default route's bond."""
    for index in range(rails):
        add_port(root, f"mlx5_{index}")
    add_port(root, "mgmt0", link_layer="Ethernet", card="0000:01:00.0", net="eth0")
    add_port(root, "mgmt1", link_layer="Ethernet", card="0000:01:00.1", state="1: DOWN", phys_state="3: Disabled")
    write(root, {"proc/net/route": "Iface\tDestination\nbond0\t00000000", "sys/class/net/bond0/lower_eth0": ""})
    return root
