version: 2
project_name: toolgate

before:
  hooks:
    - go test ./cmd/toolgate -count=1 -run TestManual -manual ../../build

builds:
  - main: ./cmd/toolgate
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    hooks:
      pre: go run ./packaging/notices {{ .Os }} {{ .Arch }} build/notices/{{ .Os }}_{{ .Arch }}/THIRD_PARTY_NOTICES
      post: packaging/bundle "{{ .Path }}" {{ .Os }} {{ .Arch }} {{ .Version }}

archives:
  - formats: [tar.gz]
    format_overrides:
      - { goos: windows, formats: [zip] }
    files:
      - README.md
      - CHANGELOG.md
      - { src: "build/notices/{{ .Os }}_{{ .Arch }}/THIRD_PARTY_NOTICES", strip_parent: true }
      - docs/*
      - { src: build/man/*, dst: man }
      - { src: build/completions/*, dst: completions }

nfpms:
  - formats: [deb, rpm]
    description: Coding tools and your MCP servers, behind one policy
    homepage: https://github.com/toolgate/toolgate
    maintainer: The toolgate project
    section: devel
    recommends: [git]
    contents:
      - { src: build/man/*, dst: /usr/share/man/man1/ }
      - { dst: /usr/share/doc/toolgate, type: dir }
      - { src: docs/*, dst: /usr/share/doc/toolgate/ }
      - { src: "build/notices/{{ .Os }}_{{ .Arch }}/THIRD_PARTY_NOTICES", dst: /usr/share/doc/toolgate/THIRD_PARTY_NOTICES }
      - { src: build/completions/toolgate.bash, dst: /usr/share/bash-completion/completions/toolgate }
      - { src: build/completions/toolgate.fish, dst: /usr/share/fish/vendor_completions.d/toolgate.fish }
      - { src: build/completions/toolgate.zsh, dst: /usr/share/zsh/vendor-completions/_toolgate, packager: deb }
      - { src: build/completions/toolgate.zsh, dst: /usr/share/zsh/site-functions/_toolgate, packager: rpm }
      - { src: sandbox/apparmor.profile, dst: /usr/share/toolgate/apparmor.profile, packager: deb }
    overrides:
      deb:
        scripts: { postinstall: packaging/deb/postinst, preremove: packaging/deb/prerm }

checksum:
  name_template: checksums.txt
  extra_files: &extra
    - glob: dist/*.mcpb
    - glob: docs/settings.schema.json

release:
  draft: true
  extra_files: *extra

changelog:
  disable: true
