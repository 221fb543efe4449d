package relay

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/tool"
)

// relayVariable holds the relay's URL, with the session's token.
const relayVariable = "TOOLGATE_RELAY"

// httpShim takes the place of git's helper for HTTP, and gives that the relay's URL. Git itself goes on showing the real one,
// which the shim also puts back in the helper's messages, less any login. Descriptor 3 carries the helper's output, and 4 its status.
const httpShim = `#!/bin/sh
export GIT_EXEC_PATH=@EXEC_PATH@ no_proxy="127.0.0.1,${no_proxy:-$NO_PROXY}"
relay=$` + relayVariable + ` scheme=${2%%://*} address=${2#*://}
helper() {
	@GIT@ -c "http.extraHeader=` + repositoryHeader + `: $(cd "${GIT_DIR:-.}" && pwd)" remote-http "$1" "$relay/$scheme/$address` + remoteEnd + `" 2>&1 >&3 3>&- 4>&-
	echo $? >&4
}
show() {
	host=${2%%/*}
	printf '%s://%s%s\n' "$1" "${host##*@}" "${2#"$host"}"
}
messages() {
	while IFS= read -r line || [ -n "$line" ]; do
		case $line in
		*"$relay"/*` + remoteEnd + `*)
			rest=${line#*"$relay"/}
			rest=${rest%` + remoteEnd + `*}${rest##*` + remoteEnd + `}
			show "${line%%"$relay"/*}${rest%%/*}" "${rest#*/}" ;;
		*"'${relay%/*}'"*) show "${line%%"${relay%/*}"*}$scheme" "${address%%/*}/${line#*"${relay%/*}"}" ;;
		*) printf '%s\n' "$line" ;;
		esac
	done
}
exec 3>&1
status=$({ helper "$1" | messages >&2; } 4>&1)
exit "${status:-1}"
`

// ghShim has gh send its requests to the relay's socket, unless the command has a token of its own.
const ghShim = `#!/bin/sh
if [ -z "$GH_TOKEN$GITHUB_TOKEN" ]; then
	export GH_CONFIG_DIR=%s GH_TOKEN="${` + relayVariable + `##*/}" GH_ENTERPRISE_TOKEN="${` + relayVariable + `##*/}" GH_NO_UPDATE_NOTIFIER=1 GH_TELEMETRY=0
fi
exec %s "$@"
`

// shims are the programs that lead to the relay, in a folder that commands can only read. A field is "" where its program is not installed.
type shims struct {
	// execPath is a copy, made of links, of git's folder of helpers. helpers holds toolgate under the name of each role.
	execPath, helpers string
	// bin holds gh's shim, and socket is where that sends it.
	bin, socket string
}

// execPaths holds the folder of helpers of each git that has been asked.
var execPaths sync.Map

func (r *Relay) makeShims(h host, dir string) (*shims, error) {
	s := &shims{}
	git := h.find("git")
	if git == "" {
		return s, nil
	}
	if err := s.replaceHTTP(h, git, filepath.Join(dir, "git-core")); err != nil || r.person == nil {
		return s, err
	}
	if err := s.linkHelpers(filepath.Join(dir, "helpers")); err != nil {
		return s, err
	}
	if gh := h.find("gh"); gh != "" {
		return s, s.replaceGH(r, gh, dir)
	}
	return s, nil
}

func (s *shims) replaceHTTP(h host, git, dir string) error {
	known, ok := execPaths.Load(git)
	if !ok {
		known, _ = execPaths.LoadOrStore(git, h.output(context.Background(), "", "git", "--exec-path"))
	}
	original := known.(string)
	entries, _ := os.ReadDir(original)
	if len(entries) == 0 {
		return nil // that git does not work
	}
	shim := strings.NewReplacer("@EXEC_PATH@", quote(original), "@GIT@", quote(git)).Replace(httpShim)
	errs := []error{os.MkdirAll(dir, 0o755)}
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		if entry.Name() == "git-remote-http" || entry.Name() == "git-remote-https" {
			errs = append(errs, os.WriteFile(name, []byte(shim), 0o755))
		} else {
			errs = append(errs, os.Symlink(filepath.Join(original, entry.Name()), name))
		}
	}
	s.execPath = dir
	return errors.Join(errs...)
}

func (s *shims) linkHelpers(dir string) error {
	self, err := os.Executable()
	errs := []error{err, os.MkdirAll(dir, 0o755)}
	for _, role := range []string{sshRole, gpgRole, sshSignerRole} {
		errs = append(errs, os.Symlink(self, filepath.Join(dir, role)))
	}
	s.helpers = dir
	return errors.Join(errs...)
}

func (s *shims) replaceGH(r *Relay, gh, dir string) error {
	socket, bin, config := filepath.Join(dir, "gh.sock"), filepath.Join(dir, "bin"), filepath.Join(dir, "gh")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil //nolint:nilerr // the path is too long for a socket, and gh then has no login
	}
	r.Serve(listener)
	s.socket, s.bin = socket, bin
	var hosts string
	for _, name := range r.person.ghHosts() {
		hosts += fmt.Sprintf("%q: {git_protocol: https}\n", name)
	}
	return errors.Join(
		os.Mkdir(bin, 0o755), os.Mkdir(config, 0o755),
		os.WriteFile(filepath.Join(bin, "gh"), fmt.Appendf(nil, ghShim, quote(config), quote(gh)), 0o755),
		os.WriteFile(filepath.Join(config, "config.yml"), fmt.Appendf(nil, "version: \"1\"\nhttp_unix_socket: %q\n", socket), 0o644),
		os.WriteFile(filepath.Join(config, "hosts.yml"), []byte(hosts), 0o644),
	)
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// Lead returns a command's environment with all that leads its programs to the relay.
func (s *Session) Lead(env tool.Env) tool.Env {
	if s.shims.execPath == "" {
		return env
	}
	env = env.With(relayVariable+"=http://"+s.sandbox.Address+"/"+s.token, "GIT_EXEC_PATH="+s.shims.execPath, "GIT_TERMINAL_PROMPT=0")
	if dir := s.shims.helpers; dir != "" {
		env = env.With("GIT_SSH_COMMAND="+quote(filepath.Join(dir, sshRole)), "GIT_SSH_VARIANT=ssh")
		env = env.WithGitSetting("gpg.program", filepath.Join(dir, gpgRole))
		env = env.WithGitSetting("gpg.ssh.program", filepath.Join(dir, sshSignerRole))
	}
	if s.shims.bin != "" {
		env = env.With("PATH=" + s.shims.bin + string(filepath.ListSeparator) + env.Get("PATH"))
	}
	return env
}
