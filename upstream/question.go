package upstream

import (
	"context"
	"errors"
	"fmt"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// maxQuestions bounds the requests of one server that are being answered.
const maxQuestions = 256

// takeQuestion answers a legacy server's request, in the background. origin is the call on whose stream it came, if any.
func (c *conn) takeQuestion(m wire.Message, origin *call) {
	if c.answering.Load() >= maxQuestions {
		// Refusing it here holds up the reading, which slows a flood.
		c.post(wire.Response(m.ID, nil, fmt.Errorf("the limit of %d unanswered requests is reached", maxQuestions)))
		return
	}
	c.answering.Add(1)
	from := causes{candidates: []*call{origin}, certain: true}
	if origin == nil {
		from = c.possibleCauses()
	}
	ctx, cancel := context.WithCancel(c.lifetime)
	c.mu.Lock()
	c.questions[string(m.ID)] = cancel
	if m.Method != "ping" {
		c.noteLife()
	}
	c.mu.Unlock()
	roots := c.noteRootsRequest(&m, from)
	go func() {
		defer c.answering.Add(-1)
		var result []byte
		var err error
		if roots != nil {
			result, err = c.answerRoots(ctx, roots)
			defer c.confirmRoots(roots)
		} else {
			result, err = c.answer(ctx, &m, from)
		}
		stillWanted := ctx.Err() == nil
		c.withdraw(m.ID)
		if stillWanted {
			c.post(wire.Response(m.ID, result, err))
		}
	}()
}

// withdraw ends one of the server's requests, which takes its form off the client's screen.
func (c *conn) withdraw(id []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.questions[string(id)]; cancel != nil {
		delete(c.questions, string(id))
		cancel()
	}
}

func (c *conn) answer(ctx context.Context, question *wire.Message, from causes) ([]byte, error) {
	task := rawjson.Text(question.Params, "_meta", wire.MetaRelatedTask, "taskId")
	switch {
	case question.Method == "ping":
		return []byte("{}"), nil
	case task != "":
		return c.answerForTask(ctx, task, question)
	case question.Method == "roots/list":
		// Roots belong to a connection, not a call, and a server may ask at any time.
		if roots, err := c.server.hub.Roots(ctx); err == nil {
			return roots, nil
		}
	default:
		if !from.certain && len(from.candidates) == 1 {
			c.server.turns.require(from.candidates[0].purpose)
		}
	}
	owner, err := c.attribute(ctx, from)
	if errors.Is(err, errAmbiguous) {
		for _, candidate := range from.candidates {
			c.server.turns.require(candidate.purpose)
		}
	}
	if err != nil {
		return nil, err
	}
	return c.askClient(ctx, owner, question)
}

// askClient puts a question to a call's client. The call's end takes it back.
func (c *conn) askClient(ctx context.Context, owner *call, question *wire.Message) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if !c.openQuestion(owner, question, cancel) {
		return nil, errNobody
	}
	defer c.closeQuestion(owner, question)
	const key = "upstream"
	answers, err := owner.client.Request(ctx, map[string]tool.ClientRequest{key: {Method: question.Method, Params: question.Params}})
	if err == nil && answers[key] == nil {
		err = errors.New("the client gave no answer")
	}
	return answers[key], err
}

// openQuestion ties a question to a call, and reports whether that is still in flight.
func (c *conn) openQuestion(owner *call, question *wire.Message, cancel context.CancelFunc) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isInFlight(owner) {
		return false
	}
	if owner.openQuestions == nil {
		owner.openQuestions = map[*wire.Message]context.CancelFunc{}
	}
	owner.openQuestions[question] = cancel
	return true
}

func (c *conn) closeQuestion(owner *call, question *wire.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(owner.openQuestions, question)
}
