package gateway

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/tool"
)

const (
	// maxQuestions bounds what a book remembers.
	maxQuestions = 2 * approval.MaxPending
	// newsInterval is how often a conversation with open questions looks for their answers.
	newsInterval = 250 * time.Millisecond
)

// book is what one conversation has asked, and been granted. Answers are given in any process, so the database has the last word.
type book struct {
	approvals    *approval.Store
	conversation *tool.Conversation

	mu        sync.Mutex // guards the fields below, and orders the loads
	questions []*question
	grants    []approval.Grant
	checked   time.Time
}

// question is an approval that is open, has an answer that its call has not used, or was declined.
type question struct {
	subject
	id, summary string
	expires     time.Time
	answer      approval.Answer
	answeredBy  string
	// sentAway is set if the call has returned without the answer, and told once the caller has had it.
	sentAway, told bool
}

func (q *question) isDeclined() bool { return q.answer.Verdict == approval.Denied }

func (b *book) add(opened *approval.Approval, about subject) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if slices.ContainsFunc(b.questions, func(q *question) bool { return q.id == opened.ID }) {
		return
	}
	if len(b.questions) == maxQuestions {
		oldest := max(0, slices.IndexFunc(b.questions, func(q *question) bool { return !q.isDeclined() }))
		b.questions = slices.Delete(b.questions, oldest, oldest+1)
	}
	b.questions = append(b.questions, &question{subject: about, id: opened.ID, summary: opened.Summary, expires: opened.Expires})
}

func (b *book) hasAskedAbout(toolName string) bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.questions, func(q *question) bool { return q.tool == toolName })
}

// deliver notes that an answer has reached its call. Only a refusal is remembered after that.
func (b *book) deliver(answered *approval.Approval) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, q := range slices.Clone(b.questions) {
		if q.id == answered.ID {
			b.learn(q, answered)
			q.told = true
		}
	}
	b.questions = slices.DeleteFunc(b.questions, func(q *question) bool { return q.id == answered.ID && !q.isDeclined() })
}

// learn takes in an answer. A lasting yes to a call that was declined ends that refusal. It needs b.mu.
func (b *book) learn(q *question, answered *approval.Approval) {
	q.answer, q.answeredBy = answered.Answer, answered.AnsweredBy
	if !answered.Verdict.IsLasting() {
		return
	}
	b.questions = slices.DeleteFunc(b.questions, func(earlier *question) bool { return earlier.isDeclined() && q.includes(earlier.subject) })
}

// loadAnswers looks up the open questions, and drops those that have expired. It needs b.mu.
func (b *book) loadAnswers(ctx context.Context) error {
	var open []string
	for _, q := range b.questions {
		if q.answer.Verdict == approval.Pending {
			open = append(open, q.id)
		}
	}
	b.checked = time.Now()
	answers, err := b.approvals.Answered(ctx, open...)
	if err != nil {
		return err
	}
	for _, q := range slices.Clone(b.questions) {
		if answered := answers[q.id]; answered != nil {
			b.learn(q, answered)
		}
	}
	b.questions = slices.DeleteFunc(b.questions, func(q *question) bool { return q.answer.Verdict == approval.Pending && q.expires.Before(b.checked) })
	return nil
}

func (b *book) wasDeclined(ctx context.Context, call subject) (bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.ContainsFunc(b.questions, func(q *question) bool { return call.includes(q.subject) }) {
		return false, nil
	}
	err := b.loadAnswers(ctx)
	return slices.ContainsFunc(b.questions, func(q *question) bool { return q.isDeclined() && call.includes(q.subject) }), err
}

// take forgets the questions about a call, refusals aside, and returns their approvals' ids.
func (b *book) take(digest string) (ids []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.questions = slices.DeleteFunc(b.questions, func(q *question) bool {
		isTaken := q.digest == digest && !q.isDeclined()
		if isTaken {
			ids = append(ids, q.id)
		}
		return isTaken
	})
	return ids
}

// news tells the caller of the answers that were given after their calls had been sent away.
func (b *book) news(ctx context.Context) (notes []string) {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.checked) > newsInterval {
		_ = b.loadAnswers(ctx) // the next result tries again
	}
	for _, q := range b.questions {
		if q.sentAway && q.answer.Verdict != approval.Pending && !q.told {
			notes = append(notes, q.news())
			q.told = true
		}
	}
	return notes
}

func (q *question) news() string {
	call := fmt.Sprintf("the %s call that waited (%s)", q.tool, q.summary)
	switch {
	case !q.isDeclined():
		return fmt.Sprintf("[toolgate] %s has allowed %s. It has not run: repeat it if it is still wanted.", q.answeredBy, call)
	case q.answer.Note != "":
		return fmt.Sprintf("[toolgate] %s has declined %s. Do not repeat it. They said: %s", q.answeredBy, call, q.answer.Note)
	}
	return fmt.Sprintf("[toolgate] %s has declined %s. Do not repeat it.", q.answeredBy, call)
}

// sendAway notes that a call has returned with no answer.
func (b *book) sendAway(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, q := range b.questions {
		q.sentAway = q.sentAway || q.id == id
	}
}

// loadGrants gives the conversation those that the database has, and takes away those that it no longer has.
func (b *book) loadGrants(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	grants, err := b.approvals.Grants(ctx, b.conversation.Account.Name, b.conversation.ID)
	if err != nil {
		return err
	}
	for _, old := range b.grants {
		if !slices.ContainsFunc(grants, func(g approval.Grant) bool { return g.ID == old.ID }) {
			b.conversation.Revoke(old.Rule)
		}
	}
	for _, g := range grants {
		if g.Rule != "" {
			b.conversation.Grant(g.Rule)
		}
	}
	b.grants = grants
	return nil
}

// grantsCall reports whether a person has allowed this exact call for the whole conversation.
func (b *book) grantsCall(fingerprint string) bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.grants, func(g approval.Grant) bool { return g.Fingerprint == fingerprint })
}
