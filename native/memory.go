package native

import (
	"path/filepath"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool/effect"
)

// markMemory marks the effects on the client's notes for the project. Like Claude Code,
// it counts any read in their folder, but only a write to a Markdown file that is in no hidden folder.
func (s *Session) markMemory(c *call, effects []effect.Effect) {
	if !c.client.keepsMemory || !filepath.IsAbs(s.options.MemoryDir) {
		return
	}
	memory, err := fspath.Resolve("/", "", s.options.MemoryDir)
	if err != nil {
		return
	}
	for i, e := range effects {
		below := filepath.ToSlash(strings.TrimPrefix(e.Path.Real, memory.Real))
		isNote := filepath.Ext(below) == ".md" && !strings.Contains(below, "/.")
		if fspath.Within(memory.Real, e.Path.Real) && (e.Kind == effect.Read || isNote) {
			effects[i].How = effect.AsMemory
		}
	}
}
