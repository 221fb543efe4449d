package inspect

import (
	"regexp"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/tool"
)

// harmlessArguments matches, for each program, the arguments with which it opens no file, lists no folder and does not repeat.
// A shim runs the program with any other in the command's own sandbox.
var harmlessArguments = map[string]string{
	"lsof":  `-[ablnPtwRU46]*(i[46]?(?i:tcp|udp)?(@[^:]+)?(:.+)?|s(?i:tcp|udp):.+|[cpud].*|F[0cfnpPtTuL]*)?|\+c\d*|[^-+].*`,
	"ss":    `-[aeHilmnoOprsStuwx46]+|--(all|listening|no-header|numeric|processes|tcp|udp)|[^-].*`,
	"fuser": `-[aknsuv46]+|-[A-Z]{3,}|-\d+|[^-,][^,]*`,
}

var systemFolders = []string{"/usr/bin", "/bin", "/usr/sbin", "/sbin"}

func isHarmless(argv []string) bool {
	if len(argv) == 0 || harmlessArguments[argv[0]] == "" {
		return false
	}
	pattern := regexp.MustCompile("^(" + harmlessArguments[argv[0]] + ")$")
	return !slices.ContainsFunc(argv[1:], func(argument string) bool { return !pattern.MatchString(argument) })
}

// systemProgram returns a program's path, or "" if the system has none.
func systemProgram(name string) string {
	path, _ := tool.Env{"PATH=" + strings.Join(systemFolders, ":")}.LookPath(name)
	return path
}
