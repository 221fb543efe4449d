package cmdline

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgate/toolgate/tool/effect"
)

// stream is what is known of a command's input or output.
type stream struct {
	known  bool
	text   string
	isFile bool
}

// result is the output of the simple command that was analysed last.
type result struct {
	call *syntax.CallExpr
	stream
}

// redirects analyses a statement's redirects and sets its input.
func (a *analyzer) redirects(redirs []*syntax.Redirect) (list []effect.Redirect) {
	for _, r := range redirs {
		target := a.redirect(r)
		list = append(list, effect.Redirect{Op: strings.TrimSuffix(r.Op.String(), "-"), Target: target})
		if r.N != nil && strings.HasPrefix(r.N.Value, "{") {
			a.assign(strings.Trim(r.N.Value, "{}"), digits)
		}
	}
	return list
}

func (a *analyzer) redirect(r *syntax.Redirect) (target string) {
	toStdin := r.N == nil || r.N.Value == "0"
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		text := a.hereDocument(r)
		if toStdin {
			a.stdin = stream{known: true, text: text}
		}
		return r.Word.Lit()
	case syntax.WordHdoc:
		target = a.text(r.Word)
		if toStdin {
			a.stdin = stream{known: true, text: target + "\n"}
		}
		return target
	}
	for _, target = range a.fields([]*syntax.Word{r.Word}) {
		copiesDescriptor := (r.Op == syntax.DplIn || r.Op == syntax.DplOut) && !notNumeric(target)
		if copiesDescriptor {
			a.streamsRebound = a.streamsRebound || !listed("1 2 -", target)
			if r.Op == syntax.DplIn || r.N != nil && r.N.Value == "0" {
				a.stdin = stream{}
			}
			continue
		}
		if host, ok := networkTarget(target); ok {
			a.effects = append(a.effects, effect.Effect{Kind: effect.Reach, Name: host})
			continue
		}
		if r.Op == syntax.RdrIn || r.Op == syntax.RdrInOut {
			a.stdin = stream{isFile: true}
			a.streamsRebound = a.streamsRebound || !toStdin
			a.touch(effect.Effect{Kind: effect.Read}, target)
		}
		if r.Op != syntax.RdrIn {
			a.touch(effect.Effect{Kind: effect.Write}, target)
		}
	}
	return target
}

// networkTarget returns the host in /dev/tcp/host/port, which bash connects to.
func networkTarget(target string) (string, bool) {
	isSocket := strings.HasPrefix(target, "/dev/tcp/") || strings.HasPrefix(target, "/dev/udp/")
	if !isSocket || hasGap(target) {
		return "", false
	}
	host, _, hasPort := strings.Cut(target[len("/dev/tcp/"):], "/")
	return strings.ToLower(strings.TrimSuffix(host, ".")), hasPort
}

func (a *analyzer) hereDocument(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		a.checkDelimiter(r, "")
		return ""
	}
	special := "$`\\"
	if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		special = ""
	}
	text := a.doubleQuoted(r.Hdoc.Parts, special)
	if r.Op == syntax.DashHdoc {
		lines := strings.Split(text, "\n")
		for i, line := range lines {
			lines[i] = strings.TrimLeft(line, "\t")
		}
		text = strings.Join(lines, "\n")
	}
	a.checkDelimiter(r, text)
	return text
}

// output returns what is known of the output of stmt, which has just been analysed.
func (a *analyzer) output(stmt *syntax.Stmt) stream {
	for {
		if stmt.Background || slices.ContainsFunc(stmt.Redirs, divertsOutput) {
			return stream{}
		}
		pipe, ok := stmt.Cmd.(*syntax.BinaryCmd)
		if !ok || pipe.Op != syntax.Pipe {
			break
		}
		stmt = pipe.Y
	}
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok && call == a.last.call && a.last.known {
		return a.last.stream
	}
	return stream{}
}

// divertsOutput reports whether a redirect may change what a command prints on its standard output.
func divertsOutput(r *syntax.Redirect) bool {
	descriptor := ""
	if r.N != nil {
		descriptor = r.N.Value
	}
	isInput := strings.HasPrefix(r.Op.String(), "<")
	discardsErrors := descriptor == "2" && r.Word.Lit() == "/dev/null"
	return descriptor == "1" || !isInput && !discardsErrors
}

// prints returns what a command is known to print.
func (a *analyzer) prints(argv []string) stream {
	args := argv[1:]
	onlyOptions := !slices.ContainsFunc(args, func(arg string) bool {
		return !strings.HasPrefix(arg, "-") || hasGap(arg) || strings.HasPrefix(arg, "--")
	})
	switch argv[0] {
	case "echo":
		if text := strings.Join(args, " "); !strings.HasPrefix(text, "-") && !hasGap(text) && !strings.Contains(text, `\`) {
			return stream{known: true, text: text + "\n"}
		}
	case "cat":
		if len(args) == 0 {
			return a.stdin
		}
	case "pwd":
		return stream{known: len(args) == 0, text: a.dir()}
	case "wc", "nproc":
		return stream{known: onlyOptions && len(args) <= 1, text: digits}
	case "seq":
		return stream{known: !slices.ContainsFunc(args, notNumeric), text: digits}
	case "date":
		return stream{known: len(args) == 1 && listed("+%s +%s%N +%Y +%Y%m%d", args[0]), text: digits}
	case "mktemp":
		// A new name in the temp folder is as good as any other there.
		_, moved := a.lookup("TMPDIR")
		return stream{known: !moved && (len(args) == 0 || slices.Equal(args, []string{"-d"})), text: freshTemp}
	case "git":
		return a.gitPrints(args)
	}
	return stream{}
}
