# Lets toolgate make the user namespaces of its sandbox, and restricts nothing.
abi <abi/4.0>,

profile toolgate "/usr/bin/toolgate" flags=(unconfined) {
  userns,

  include if exists <local/toolgate>
}
