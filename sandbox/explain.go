package sandbox

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/sandbox/confine"
)

const rerun = "repeat the call with dangerouslyDisableSandbox, which asks a person"

// explain recognises the errors that the sandbox causes. The kernel does not
// say what it refused, but programs do. A command can fail so and still exit 0.
func explain(output string, l *layout, profile *confine.Profile, kind Kind) (notes []string) {
	has := func(text string, phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
	}
	note := func(text string) {
		if !slices.Contains(notes, text) {
			notes = append(notes, text)
		}
	}
	var hiddenFiles, protectedFiles, inGitsWay []string
	hiddenNames := sync.OnceValue(func() names { return byName(paths(l.Places, hidden, screened)) })
	protectedNames := sync.OnceValue(func() names { return byName(append(paths(l.Places, readOnly), l.Pins...)) })
	for line := range strings.Lines(strings.ToLower(output)) {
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
		case has(line, "unsupported file type", "can only add regular files", "unable to process path", "cannot hash"):
			inGitsWay = append(inGitsWay, hiddenNames().in(line)...)
		case denied || readOnlyError || has(line, "resource busy", "ebusy"):
			hides, protects := hiddenNames().in(line), protectedNames().in(line)
			if denied && hides != nil {
				protects = nil // they are only the folders on the way
			}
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
	if inGitsWay != nil {
		note(gitAdvice(inGitsWay, l.uncommitted))
	}
	if hiddenFiles != nil {
		note("The sandbox hides " + nameSome(hiddenFiles) + ". Do without it. A person can open it with the setting sandbox.filesystem.allowRead.")
	}
	if protectedFiles != nil {
		note("The sandbox keeps " + nameSome(protectedFiles) + " from being changed or moved, by a deny rule or as protected. If it must change, " + rerun + ".")
	}
	return notes
}

const delimiters = " \t\n/'\"`‘’“”:,()"

// names holds paths by the last word of their last element, in lower case.
type names map[string][]string

func words(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(delimiters, c) })
}

func byName(paths []string) names {
	n := names{}
	for _, path := range paths {
		if parts := words(strings.ToLower(filepath.Base(path))); len(parts) > 0 {
			n[parts[len(parts)-1]] = append(n[parts[len(parts)-1]], path)
		}
	}
	return n
}

// in returns the paths whose last element stands in the line as a whole name. Of very many alike it returns some.
func (n names) in(line string) (found []string) {
	for _, word := range words(line) {
		for _, path := range n[word][:min(len(n[word]), 100)] {
			if strings.Contains(line, strings.ToLower(filepath.Base(path))) {
				found = append(found, path)
			}
		}
	}
	return found
}
