package policy

import (
	"strings"

	"github.com/toolgate/toolgate/tool/effect"
)

// describe names an effect so that it fits into a sentence.
func (j *judge) describe(e *effect.Effect) string {
	switch e.Kind {
	case effect.Read, effect.Write:
		return j.describePath(e)
	case effect.Run:
		return quoteCommand(e.Command)
	case effect.Reach:
		return "connecting to " + e.Name
	case effect.StartAgent:
		return "the agent " + e.Name
	case effect.Lose:
		return "a change that cannot be undone"
	case effect.UseServer:
		return "the server " + e.Name
	case effect.Fetch:
		return "reading " + e.Name
	case effect.Push:
		return "this push to " + e.Name
	case effect.Post:
		return "a write to " + e.Name
	case effect.Open:
		return "letting the command change all in " + e.Path.Real
	case effect.Unsandbox:
		return "running outside the sandbox"
	case effect.Unknown:
		if e.Command != nil {
			return quoteCommand(e.Command) + " (" + e.Why + ")"
		}
		return "what cannot be analysed (" + e.Why + ")"
	}
	return strings.TrimSpace(j.Tool.Name + " " + e.Name)
}

func quoteCommand(c *effect.Command) string {
	const longest = 200
	if c == nil {
		return "a command"
	}
	text := c.Text
	if text == "" {
		text = showGaps(strings.Join(c.Argv, " "))
	}
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return "`" + text + "`"
}

func showGaps(text string) string {
	if !strings.Contains(text, effect.Gap) {
		return text
	}
	return strings.NewReplacer(effect.Gaps, "…", effect.Gap, "…", "\x01", "", "\x02", "").Replace(text)
}

func (j *judge) describePath(e *effect.Effect) string {
	verb := "reading "
	if e.Kind == effect.Write {
		verb = "changing "
	}
	if e.Tree {
		verb += "everything in "
	}
	switch {
	case e.How == effect.AsRepository:
		return "the repository that " + quoteCommand(e.Command) + " finds"
	case e.Path.Real == "" && e.Command != nil:
		return verb + "a file whose name " + quoteCommand(e.Command) + " works out as it runs"
	case e.Path.Real == "":
		return verb + "a file whose name is worked out as the command runs"
	case e.Tree && e.Path.Real == j.Root:
		return verb + "the workspace"
	case e.How == effect.AsMention:
		return j.shorten(e.Path.Given) + ", an argument of " + quoteCommand(e.Command)
	case e.Path.Given != e.Path.Real:
		return verb + j.shorten(e.Path.Given) + " (really " + j.shorten(e.Path.Real) + ")"
	}
	return verb + j.shorten(e.Path.Real)
}

func (j *judge) shorten(name string) string {
	if below, ok := under(j.Root, name); ok {
		return strings.TrimSuffix("./"+below, "/")
	}
	return name
}
