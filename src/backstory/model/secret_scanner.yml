# Kingfisher cannot leave out a built-in rule, but a rule with the same id replaces it.
rules:
  # These two take more than half of the time to compile. secret_patterns.py covers them.
  - {id: betterleaks.kubernetes-secret-yaml, name: unused, pattern: &never '(\x00unused\x00)'}
  - {id: betterleaks.aws-session-token, name: unused, pattern: *never}
  # These take the words around the secret too, or placeholders. secret_patterns.py covers them.
  - {id: betterleaks.curl-auth-header, name: unused, pattern: *never}
  - {id: betterleaks.curl-auth-user, name: unused, pattern: *never}
  - {id: betterleaks.generic-credential-uri, name: unused, pattern: *never}
  - {id: betterleaks.mongodb-connection-string, name: unused, pattern: *never}
  - {id: betterleaks.private-key, name: unused, pattern: *never}
  - {id: betterleaks.hashicorp-tf-password, name: unused, pattern: *never}
