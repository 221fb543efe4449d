package sandbox

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/tool"
)

const rerun = "repeat the call with dangerouslyDisableSandbox, which asks a person"

// explain recognises the errors that the sandbox causes. The kernel does not
// say what it refused, but programs do. A command can fail so and still exit 0.
func explain(output string, l *layout, profile *tool.Profile, kind Kind) (notes []string) {
	output = strings.ToLower(output)
	has := func(text string, phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
	}
	note := func(text string) {
		if !slices.Contains(notes, text) {
			notes = append(notes, text)
		}
	}
	var hiddenFiles, protectedFiles []string
	for line := range strings.Lines(output) {
		denied := has(line, "permission denied", "operation not permitted", "eacces")
		readOnlyError := has(line, "read-only file system", "erofs")
		switch {
		case has(line, "could not write config file", "could not lock config file"):
			note("The sandbox keeps git's config read-only, so that change was not recorded. Use git -c, or " + rerun + ".")
		case has(line, "host key verification failed", "(publickey", "bad owner or permissions on", "gpg failed to sign", "connection to your authentication agent", "error connecting to agent"):
			note("The sandbox hides ~/.ssh, ~/.gnupg and their agents. To use them, " + rerun + ".")
		case !profile.AllSockets && (has(line, "docker daemon", "connect to bus") || denied && has(line, "sock", "connect")):
			note("The sandbox hides the host's Unix sockets. Add the socket to the setting sandbox.network.allowUnixSockets, or " + rerun + ".")
		case has(line, `"no new privileges"`, "sudo.conf is owned by uid"):
			note("Nothing gains privileges in the sandbox. To use sudo, " + rerun + ".")
		case l.Offline && has(line, "could not resolve host", "network is unreachable", "failure in name resolution", "eai_again", "enetunreach", "couldn't connect to server"):
			if kind == Landlock {
				note("sandbox.network lists domains, which this machine's partial sandbox can only enforce by cutting off the network. To reach it, " + rerun + ".")
			} else {
				note("The sandbox's network is private: programs reach the domains in the setting sandbox.network.allowedDomains only through $HTTPS_PROXY. For any other way out, " + rerun + ".")
			}
		case denied || readOnlyError || has(line, "resource busy", "ebusy", "unsupported file type", "can only add regular files"):
			hides, protects := named(line, paths(l.Places, hidden, screened)), named(line, append(paths(l.Places, readOnly), l.Pins...))
			hiddenFiles, protectedFiles = append(hiddenFiles, hides...), append(protectedFiles, protects...)
			switch {
			case len(hides)+len(protects) > 0 || !readOnlyError && (!denied || kind == Namespaces):
			case has(line, " /tmp/", "'/tmp/", `"/tmp/`, "‘/tmp/"):
				note("The sandbox keeps /tmp read-only: write under $TMPDIR instead, which lasts for the conversation. If it must be there, add the folder to the setting sandbox.filesystem.allowWrite, or " + rerun + ".")
			default:
				note("The sandbox allows writes only in the working directories and $TMPDIR. Add the folder to the setting sandbox.filesystem.allowWrite, or " + rerun + ".")
			}
		}
	}
	if hiddenFiles != nil {
		note("The sandbox hides " + nameSome(hiddenFiles) + ". Do without it: with git, name the files you mean. A person can open it with the setting sandbox.filesystem.allowRead.")
	}
	if protectedFiles != nil {
		note("The sandbox keeps " + nameSome(protectedFiles) + " from being changed or moved, by a deny rule or as protected. If it must change, " + rerun + ".")
	}
	return notes
}

// named returns the paths whose last element stands in the line as a whole name.
func named(line string, paths []string) (found []string) {
	const delimiters = " \t\n/'\"`‘’“”:,()"
	words := strings.FieldsFunc(line, func(c rune) bool { return strings.ContainsRune(delimiters, c) })
	for _, path := range paths {
		name := strings.ToLower(filepath.Base(path))
		if slices.Contains(words, name) || strings.ContainsAny(name, delimiters) && strings.Contains(line, name) {
			found = append(found, path)
		}
	}
	return found
}
