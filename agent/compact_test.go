package agent

import (
	"strings"
	"testing"

	"github.com/toolgate/toolgate/agent/model"
)

// smallModel has only a context's size.
type smallModel struct{ model.Model }

func (smallModel) Info() model.Info { return model.Info{ContextTokens: 1000} }

func TestALongReplyCountsOnce(t *testing.T) {
	long := func(role string) model.Message {
		return model.Message{Role: role, Content: []model.Block{model.Text(strings.Repeat("x", 500*bytesPerToken))}}
	}
	a := &Agent{Options: Options{Model: smallModel{}, History: &History{}}}
	a.History.join(model.Message{Role: model.User, Content: []model.Block{model.Text("hi")}})
	if err := a.History.addReply(&model.Reply{Message: long(model.Assistant), Usage: model.Usage{Input: 10, Output: 500}}); err != nil {
		t.Fatal(err)
	}
	if a.isFull(model.Request{}, 0) {
		t.Error("510 of 1,000 tokens count as full")
	}
	a.History.join(long(model.User))
	if !a.isFull(model.Request{}, 0) {
		t.Error("what came after the reply was not counted")
	}
}
