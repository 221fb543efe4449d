package gateway

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const declinedEarlier = "A person declined this call earlier in the conversation, so only a person can allow it."

// heedAnswers brings a decision in line with what people have said since: grants given or taken back, and refusals.
// It does nothing in a conversation that has never asked.
func (j *job) heedAnswers(ctx context.Context) error {
	book := j.gateway.bookOf(j.call.Conversation.Top())
	if book == nil || j.decision.Verdict == policy.Deny {
		return nil
	}
	if j.decision.Verdict == policy.Ask || j.mayRestOnGrant() {
		if err := book.loadGrants(ctx); err != nil {
			return fmt.Errorf("the call did not run, as the conversation's grants could not be read: %w", err)
		}
		if grants := j.allGrants(); !slices.Equal(grants, j.request.Grants) {
			j.request.Grants = grants
			j.decide()
		}
	}
	if !book.hasAskedAbout(j.tool.Name) {
		return nil
	}
	var err error
	j.wasDeclined, err = book.wasDeclined(ctx, j.subject())
	switch {
	case err != nil:
		return fmt.Errorf("the call did not run, as the answer to an earlier one like it could not be read: %w", err)
	case j.wasDeclined && j.decision.Verdict == policy.Allow:
		j.setDecision(policy.Decision{Verdict: policy.Ask, Reason: declinedEarlier, Personal: true})
	case j.wasDeclined:
		j.decision.Reason += " " + declinedEarlier
	}
	return nil
}

// mayRestOnGrant is false if an allowed call would be allowed without the conversation's grants too.
func (j *job) mayRestOnGrant() bool {
	// A decision names only one of its rules, and a command may meet more as it runs.
	mayUseOthers := j.decision.Rule != "" && len(j.request.Effects) > 1 || j.tool.StartsProcess
	return len(j.call.Conversation.Top().Grants()) > 0 && (j.decision.Source == policy.SourceSession || mayUseOthers)
}

func (j *job) allGrants() []string {
	return append(slices.Clip(j.call.Conversation.Top().Grants()), j.grants...)
}

// closeApprovals ends those of a call that is about to run without them, so that none can let it run a second time.
func (j *job) closeApprovals(ctx context.Context) error {
	book := j.gateway.bookOf(j.call.Conversation.Top())
	if !book.hasAskedAbout(j.tool.Name) {
		return nil
	}
	for _, id := range book.take(j.callDigest()) {
		if err := j.gateway.options.Approvals.Withdraw(ctx, id); err != nil {
			return fmt.Errorf("the call did not run, as its approval could not be closed: %w", err)
		}
	}
	return nil
}

// grant allows more for the rest of the conversation, where a person can see it and take it back.
func (j *job) grant(ctx context.Context, grants []approval.Grant) error {
	if grants == nil {
		return nil
	}
	conversation := j.call.Conversation.Top()
	book, err := j.gateway.openBook(ctx, conversation)
	if err == nil {
		err = j.gateway.options.Approvals.Grant(ctx, conversation.Account.Name, conversation.ID, grants)
	}
	if err == nil {
		err = book.loadGrants(ctx)
	}
	return err
}

// subject is what a question was about.
type subject struct {
	tool, digest string
	// commands are those of the call that need permission.
	commands []string
}

func (j *job) subject() subject {
	s := subject{tool: j.tool.Name, digest: j.callDigest()}
	for _, e := range j.request.Effects {
		if e.Kind == effect.Run && e.Command != nil && e.Command.Role < effect.Harmless {
			s.commands = append(s.commands, effect.Quote(slices.Concat(e.Command.Env, e.Command.Argv)))
		}
	}
	// To refuse a command the way out of the sandbox is not to refuse the command.
	if s.commands != nil && j.leavesSandbox() {
		s.commands = append(s.commands, "")
	}
	return s
}

func (j *job) leavesSandbox() bool {
	return slices.ContainsFunc(j.request.Effects, func(e effect.Effect) bool { return e.Kind == effect.Unsandbox })
}

// includes reports whether a call does all that an earlier one would have, as when it only adds a pipe to it.
func (s subject) includes(earlier subject) bool {
	isMissing := func(command string) bool { return !slices.Contains(s.commands, command) }
	hasItsCommands := s.tool == earlier.tool && earlier.commands != nil && !slices.ContainsFunc(earlier.commands, isMissing)
	return s.digest == earlier.digest || hasItsCommands
}

// bookOf returns nil for a conversation that has never asked.
func (g *Gateway) bookOf(conversation *tool.Conversation) *book {
	if !g.hasBooks.Load() {
		return nil
	}
	return g.sessions.Of(conversation).book.Load()
}

func (g *Gateway) openBook(ctx context.Context, conversation *tool.Conversation) (*book, error) {
	s := g.sessions.Of(conversation)
	s.openingBook.Lock()
	defer s.openingBook.Unlock()
	if opened := s.book.Load(); opened != nil {
		return opened, nil
	}
	// A resumed conversation has the id of one that may have been killed with its grants in place.
	if err := g.options.Approvals.EndGrants(ctx, conversation.ID); err != nil {
		return nil, err
	}
	conversation.OnEnd(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = g.options.Approvals.EndGrants(ctx, conversation.ID) // those left behind bind nothing
	})
	s.book.Store(&book{approvals: g.options.Approvals, conversation: conversation})
	g.hasBooks.Store(true)
	return s.book.Load(), nil
}
