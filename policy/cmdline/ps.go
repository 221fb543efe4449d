package cmdline

import (
	"strings"

	"github.com/toolgate/toolgate/tool/effect"
)

// ps analyses ps, which is harmless unless it shows environments: by a column, BSD's option e or macOS's -E.
func (a *analyzer) ps(c *effect.Command, args []string) {
	var shape []string
	doubtful := false
	for i := 0; i < len(args); i++ {
		arg, columns := args[i], ""
		name, _, joined := strings.Cut(arg, "=")
		long := strings.HasPrefix(arg, "--")
		flags := arg[:strings.IndexAny(arg+"o", "oOk")]
		isValue := i > 0 && listed("-u -U -g -G -C -t -fu -fC --user --group", args[i-1])
		takesColumns := listed("--sort --format", arg) || !long && len(flags) == len(arg)-1
		if takesColumns && !joined && !isValue && i+1 < len(args) {
			i++
			columns = args[i]
		}
		hasE := !long && strings.ContainsAny(flags, "eE")
		switch {
		case hasGap(strings.ReplaceAll(arg+columns, digits, "")):
			a.needsRule(c)
		case strings.Contains(arg+columns, "environ"), hasE && !isValue && arg[0] != '-':
			a.touch(effect.Effect{Kind: effect.Read, How: effect.AsOperand, Command: c}, "/proc/"+effect.Gap+"/environ")
		case hasE && (!isValue || strings.Trim(flags, "acefghjlmnrsuvwxHLSTXZ") == ""):
			doubtful = true
		}
		if !listed("--sort --forest --no-headers", name) {
			shape = append(shape, name)
		}
	}
	// Where procps cannot read its options in the Unix way it tries BSD's, so -e is trusted only in its usual forms.
	if doubtful && !listed("-e -ef -eF -eLf -eo -e,-o -e,-f", strings.Join(shape, ",")) {
		a.needsRule(c)
	}
}
