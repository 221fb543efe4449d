package openai

import (
	"testing"

	"github.com/toolgate/toolgate/agent/model"
)

func TestTheServerDecidesTheAPIUnlessOneIsSet(t *testing.T) {
	for _, c := range []struct {
		baseURL, api string
		responses    bool
	}{
		{"", "", true},
		{"https://api.openai.com/v1", "", true},
		{"https://eu.api.openai.com/v1/", "", true},
		{"", "chat", false},
		{"http://localhost:11434/v1", "", false},
		{"https://api.openai.com.example/v1", "", false},
		{"http://localhost:11434/v1", "responses", true},
	} {
		opened, err := New(model.Info{}, c.baseURL, c.api, map[string]string{"OPENAI_API_KEY": "unused"})
		if _, got := opened.(*responsesModel); err != nil || got != c.responses {
			t.Errorf("%+v: got %T, %v", c, opened, err)
		}
	}
}
