# What is masked in evidence and reports.
# The value of a variable or config key with such a name is a secret wherever it turns up.
names: '(?:token|passw(?:or)?d|passphrase|credentials?|(?:^|_)pass|(?:api|access|secret|private|license)_?key|(?-i:SECRET|_KEY)|webhook(?:_url)?|authorization)$'
# Secrets known by their shape. A pattern is tried only on text that holds one of its cues, and group `keep` stays.
shapes:
  - cue: [hf_, nvapi-, ghp_, gho_, ghs_, ghu_, github_pat_, glpat-, xox, sk-]
    pattern: '\b(?:hf_[A-Za-z0-9]{20,}|gh[posu]_[A-Za-z0-9]{30,}|(?:nvapi-|github_pat_|glpat-|xox[abprs]-)[\w-]{20,}|sk-[\w-]{40,})'
  - cue: [akia, asia]
    pattern: '\b(?:AKIA|ASIA)[A-Z0-9]{16}\b'
  - cue: [eyj, k8s-aws-v1.]
    pattern: '\b(?:eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|k8s-aws-v1\.[\w-]+)'
  - cue: [bearer, authorization]
    pattern: '(?i)(?P<keep>\bbearer +|\bauthorization["'']?: *["'']?(?:basic|token) +)[\w.~+/=-]{12,}'
  - cue: ['://']
    pattern: '(?P<keep>://[^\s/:@"''\\]*:)[^\s/@"''\\]+(?=@)'
  - cue: [hooks.slack.com, signature=]
    pattern: '(?P<keep>hooks\.slack\.com/\w+/|[?&](?:X-Amz-)?Signature=)[\w/%+=-]+'
  - cue: [private key]
    pattern: '-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\s+[A-Za-z0-9+/=]{16,})*(?:\s+[A-Za-z0-9+/=]*\s*-----END [A-Z ]*PRIVATE KEY-----)?'
  - cue: [token, secret, passw, _key, -key, apikey]
    pattern: '(?P<keep>(?:TOKEN|SECRET|_KEY|(?i:passw(?:or)?d|(?:api|access|secret)[_-]?key|(?:access|auth|session|hf|hub|api|-)[_-]?token))(?:["'']?(?:=|: ) ?["'']|=|: (?=\S*[0-9])))(?!\[redacted\])[^\s"''\\,;&]{6,}'
  # A whole variable, as `env`, a shell or a credentials file prints it: its value may hold any punctuation.
  - cue: [token, secret, pass, _key, credential, webhook]
    pattern: '(?P<keep>(?:TOKEN|SECRET|_KEY|PASSW(?:OR)?D|PASSPHRASE|_PASS|CREDENTIALS?|WEBHOOK(?:_URL)?)=|(?i:secret_access_key|session_token|password) += +)(?!(?:/[\w.-]+){2,}(?!\S))(?:"[^"\n]{6,}"|''[^''\n]{6,}''|[^\s"''\\]{6,})'
