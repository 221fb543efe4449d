package upstream

import (
	"slices"
	"testing"

	"github.com/toolgate/toolgate/config"
)

func TestAnAppsOwnNamesMeanOneTool(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		w.answers["tools/list"] = `{"tools":[{"name":"show","_meta":{"ui":{"resourceUri":"ui://page"}}},` +
			`{"name":"poll","_meta":{"ui":{"visibility":["app"]}}},{"name":"think","_meta":{"ui":{"visibility":["model"]}}},` +
			`{"name":"bash"},{"name":"bank__pay"}]}`
		appNames := func(entries ...config.Server) (names []string) {
			w.hub.Configure(entries, nil, []string{"Bash"})
			for _, found := range w.hub.Tools(w.t.Context()) {
				if found.Upstream.AppName != "" {
					names = append(names, found.Upstream.AppName)
				}
			}
			return names
		}
		if names := appNames(w.entry); !slices.Equal(names, []string{"show", "poll"}) {
			w.t.Errorf("apps can call %q", names)
		}
		wantNotIn(t, w.listed(), "poll")
		indirect := w.client("me", "A")
		indirect.params = `{"name":"mcp"}`
		indirect.call("poll").want("only for its server's app")

		twin := w.entry
		twin.Name = "twin"
		if names := appNames(w.entry, twin); names != nil {
			w.t.Errorf("with two servers that have them, apps can call %q", names)
		}
	})
}
