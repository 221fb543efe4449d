//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// fill types into the field with this name, which the keyboard must reach.
func (b tab) fill(name, text string) {
	b.t.Helper()
	for range 40 {
		b.do(chromedp.KeyEvent(kb.Tab))
		if b.eval("document.activeElement.name") == name {
			b.do(chromedp.KeyEvent(text))
			return
		}
	}
	b.t.Fatalf("the keyboard does not reach the field %q", name)
}

// point is the middle of the first button with this text.
func (b tab) point(label string) (x, y float64) {
	b.t.Helper()
	place := b.eval(fmt.Sprintf(`(() => {
		const button = [...document.querySelectorAll("button")].find((b) => b.innerText == %q);
		button.scrollIntoView({block: "nearest"});
		const box = button.getBoundingClientRect();
		return (box.x + box.width / 2) + " " + (box.y + box.height / 2);
	})()`, label))
	if _, err := fmt.Sscan(place, &x, &y); err != nil {
		b.t.Fatalf("there is no button %q", label)
	}
	return x, y
}

// click is the count-th click of a quick series.
func (b tab) click(x, y float64, count int64) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(x, y, chromedp.ButtonType(input.MouseButtonLeft), chromedp.ClickCount(int(count))))
}

// sendTwice sends a button's form as a browser with no script would at a double click: it drops the first response.
func (b tab) sendTwice(label string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`(() => {
		const button = [...document.querySelectorAll("button")].find((b) => b.innerText == %q), form = button.form;
		const body = new URLSearchParams(new FormData(form, button));
		fetch(form.action, {method: "POST", body, redirect: "manual"}).then(() => form.requestSubmit(button));
	})()`, label))
}

func TestATeamIsManagedInChromium(t *testing.T) {
	w := newWorld(t)
	b := newTab(t)
	w.settings(object{
		"team":      object{"groups": object{"backend": object{"allow": []string{"Edit"}}, "guests": object{"deny": []string{"WebFetch"}}}},
		"approvers": []object{{"rules": []string{"Edit(./deploy/**)"}, "group": "leads"}},
	})
	w.newToken("a-contractor-with-a-long-address@partner.example.com", "--group", "Guests")
	e := w.listen("--team")
	lea := e.join(dial{}, "lea", "--admin", "--group", "leads", "--name", "laptop")
	b.listenFromStart("window.confirm = () => true")
	b.do(chromedp.Navigate(w.link("--user", "lea")))
	b.sendTwice("Continue as lea")
	b.shows("No agent is at work")

	b.press("Users")
	b.shows("Add a user")
	b.look("users")
	b.fill("user", "Ana@example.com")
	b.fill("group", " ")
	b.press("Add the user")
	b.shows("The user is added")
	b.sendTwice("Make a sign-in link")
	b.shows("This link signs in")
	b.look("user")
	b.fill("name", "CI")
	b.sendTwice("Create a token")
	b.shows("Copy the new token")
	secret := b.eval(`document.getElementById("secret").innerText`)
	b.press("Copy")
	b.shows("Copied")
	e.as(dial{}, secret).start("Write", object{"file_path": "deploy/web.yaml", "content": "replicas: 6\n"})
	b.await(`document.title.startsWith("(1)")`)

	w.must("token", "revoke", "ana@example.com")
	b.press("Save")
	b.shows("has been changed since")
	b.look("outdated")
	b.eval("history.back()")
	b.shows("Let in again")
	b.do(chromedp.Reload())
	b.shows("Let in again")
	b.look("revoked")
	b.press("Let in again")
	b.shows("has access again")
	e.join(dial{}, "ana@example.com").start("Write", object{"file_path": "deploy/web.yaml", "content": "replicas: 6\n"})
	b.await(`document.title.startsWith("(1)")`)
	b.press("Waiting approvals")
	b.shows("waits for leads")
	b.look("waiting")
	b.press("Deny")
	b.shows("is denied")
	b.press("Changes to access")
	b.shows("team:deny-approval")
	b.shows("has been changed since")
	b.look("changes")

	b.press("Tokens")
	b.shows("Last used")
	b.fill("name", "Cursor at home")
	x, y := b.point("Create a token")
	b.click(x, y, 1)
	b.click(x, y, 2)
	b.shows("Copy the new token")
	b.do(chromedp.Reload())
	b.look("tokens")
	if listed := w.must("token", "list", "lea"); strings.Count(listed, "Cursor at home") != 1 {
		t.Errorf("a double click and a reload made:\n%s", listed)
	}

	lea.start("Write", object{"file_path": "a", "content": "a card"})
	b.visit(e.url + "/approvals")
	b.shows("a card")
	w.must("token", "revoke", "lea")
	b.eval(`document.querySelector("article form").requestSubmit(document.querySelector("article button"))`)
	b.shows("Sign in")
}
