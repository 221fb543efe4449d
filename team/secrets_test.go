package team

import (
	"slices"
	"testing"

	"github.com/toolgate/toolgate/config"
)

func TestAdminSecrets(t *testing.T) {
	const random = "Zq8vLm2xRt7wKp4nBd9s"
	type named = map[string]string
	cfg := &config.Config{OwnEnv: named{"ORG_TOKEN": "of the admin", "HOME": "/home/admin"}, ChildEnv: []string{"ORG_TOKEN=inherited", "EDITOR=something"}}
	for name, c := range map[string]struct {
		server config.Server
		want   []string
	}{
		"a telling name":   {config.Server{Env: named{"API_KEY": "plain-words", "PIN_KEY": "1234"}}, []string{"plain-words"}},
		"a random value":   {config.Server{Env: named{"LICENCE": "v1_" + random}}, []string{random}},
		"a header":         {config.Server{Headers: named{"Authorization": "Bearer plain-words"}}, []string{"Bearer plain-words", "plain-words"}},
		"a variable":       {config.Server{Written: []byte(`{"args":["${HOME}","x${ORG_TOKEN}"]}`)}, []string{"of the admin"}},
		"arguments":        {config.Server{Args: []string{"--token", "first-one", "ordinary-word", "--api-key=second-one", "--no-token", "--read-only"}}, []string{"second-one", "first-one"}},
		"a header's flag":  {config.Server{Args: []string{"--header", "X-Api-Key: plain-words"}}, []string{"plain-words"}},
		"a database":       {config.Server{Args: []string{"postgres://me:plain-words@db/shop?sslmode=verify-full"}}, []string{"plain-words"}},
		"an address":       {config.Server{URL: "https://example.com/" + random + "/mcp?key=plain-words&team=platform"}, []string{random, "plain-words"}},
		"a shared process": {config.Server{Shared: true, Command: "x"}, []string{"inherited"}},
		"mere settings":    {config.Server{Command: "x", Env: named{"REGION": "eu-central-1", "HOST": "https://git.example.com", "DATA": "/srv/" + random}}, nil},
	} {
		if got := AdminSecrets(cfg, c.server); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
