package cmdline

import (
	"slices"
	"strings"
)

const (
	// weightyWords are subcommands whose arguments decide what is lost or published.
	weightyWords = "api apply branch checkout clean clear config delete deploy destroy down drop exec kill merge prune publish purge push rebase " +
		"release remove reset restore rm rmi run-script stop switch tag terminate uninstall unpublish update-ref"
	// destroyingPrograms remove or overwrite what they are given.
	destroyingPrograms = "chmod chown dd kill killall ln mv perl pkill rm rmdir rsync sed shred sudo truncate unlink"
)

// routineForms are the uses of a weighty subcommand that lose nothing.
var routineForms = [][]string{{"git", "checkout", "-b"}, {"git", "switch", "-c"}, {"git", "switch", "--create"}}

// RoutineLength returns how many of a command's words a rule can end after, leaving the rest open.
// It is 0 where the rest could make it a different kind of act, as with "git checkout" or "make deploy ENV=prod".
func RoutineLength(argv []string) int {
	for _, form := range routineForms {
		if len(argv) > len(form) && slices.Equal(argv[:len(form)], form) {
			return len(form)
		}
	}
	n := SubcommandLength(argv)
	if n == 0 || slices.ContainsFunc(argv[1:min(n+1, len(argv))], isWeighty) {
		return 0
	}
	setsVariable := func(word string) bool {
		name, _, isAssignment := strings.Cut(word, "=")
		return isAssignment && IsName(name)
	}
	takesVariables := listed("make just", ProgramName(argv[0]))
	startsContainer := listed("docker podman kubectl", ProgramName(argv[0])) && argv[n-1] == "run"
	if startsContainer || takesVariables && slices.ContainsFunc(argv[1:], setsVariable) {
		return 0
	}
	return n
}

// isWeighty also knows names such as delete-bucket and db:drop.
func isWeighty(word string) bool {
	parts := strings.FieldsFunc(word, func(c rune) bool { return c == '-' || c == ':' })
	isOption := strings.HasPrefix(word, "-")
	return !isOption && (listed(weightyWords, word) || slices.ContainsFunc(parts, func(part string) bool { return listed(weightyWords, part) }))
}

// IsRoutine reports whether a command that starts with these words neither destroys nor carries code of its own.
func IsRoutine(words []string) bool {
	if listed(destroyingPrograms, ProgramName(words[0])) {
		return false
	}
	if SubcommandLength(words) > 0 {
		return RoutineLength(words) > 0
	}
	carriesCode := RunsAnything(words[:1]) && slices.ContainsFunc(words, func(word string) bool { return listed("-c -e -p --eval", word) })
	return !carriesCode && !slices.Contains(words, "-delete") && !slices.Contains(words, "DELETE")
}
