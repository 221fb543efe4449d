package tui

import (
	"strings"
	"time"
)

// press acts on a key at the prompt, which takes keys during a turn too.
func (t *Terminal) press(k key) {
	t.lastKey = time.Now()
	if k.is(tab) {
		t.complete()
		return
	}
	wasOffering := t.offer.all != nil
	t.offer = completions{}
	draft := &t.draft
	switch {
	case k.is(escape) && wasOffering:
	case k.cancels() && t.turn != nil:
		t.interrupt()
	case k.is(ctrlC, ctrlD) && draft.isEmpty():
		t.isLeaving = true
	case k.cancels():
		draft.set("")
		t.history.back = 0
	case k.is(ctrlL):
		t.view.clear()
	case k.isEnter() && strings.HasSuffix(draft.before, `\`):
		draft.before = strings.TrimSuffix(draft.before, `\`) + "\n"
	case k.isEnter():
		t.enqueue()
	case k.isUp() && draft.isEmpty() && len(t.queue) > 0:
		last := len(t.queue) - 1
		draft.set(t.queue[last])
		t.queue = t.queue[:last]
	case k.isUp():
		if !draft.lineUp() {
			t.history.recall(draft, 1)
		}
	case k.isDown():
		if !draft.lineDown() {
			t.history.recall(draft, -1)
		}
	default:
		draft.press(k)
	}
}

func (t *Terminal) enqueue() {
	text := t.draft.text()
	t.draft.set("")
	if strings.TrimSpace(t.draft.expand(text)) == "" {
		return
	}
	t.queue = append(t.queue, text)
	if err := t.history.add(t.draft.expand(text)); err != nil {
		t.history.path = "" // say so once
		t.view.say(red, "Prompts are not saved for later runs: "+err.Error())
	}
}

// interrupt stops the turn, if there is one. What was queued goes back to the prompt, since it may no longer be wanted.
func (t *Terminal) interrupt() {
	if t.turn == nil {
		return
	}
	t.turn.interrupt()
	if len(t.queue) > 0 {
		t.draft.set(strings.TrimRight(strings.Join(t.queue, "\n")+"\n"+t.draft.text(), "\n"))
	}
	t.queue, t.isLeaving = nil, false
}
