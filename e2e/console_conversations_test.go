//go:build linux

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func (w *world) prepareShop() {
	w.write("cart.go", "package shop\n\nfunc Total(items []Item) (cents int) {\n\tfor _, item := range items {\n\t\tcents += item.Price\n\t}\n\treturn cents\n}\n")
	w.write("NOTES.md", "Ask finance about rounding.\n")
	if out, err := exec.Command("git", "init", "-b", "fix-totals", w.dir).CombinedOutput(); err != nil {
		w.t.Fatalf("git init: %v: %s", err, out)
	}
}

func TestAConversationIsFollowedAndRewoundInChromium(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	b := newTab(t)
	w.prepareShop()
	w.settings(object{"permissions": object{"allow": []string{"Edit", "Bash(rm *)"}}})
	original := w.read("cart.go")
	claude, gemini := w.stdio(dial{name: "claude-code"}), w.stdio(dial{name: "gemini-cli"})
	link, _ := w.serveConsole()
	b.do(chromedp.Navigate(link))

	claude.ok("Read", object{"file_path": "cart.go"})
	claude.ok("Edit", object{"file_path": "cart.go", "old_string": "item.Price", "new_string": "item.Price * item.Quantity"})
	claude.ok("Bash", object{"command": "rm NOTES.md", "description": "Remove the old notes"})
	gemini.ok("Grep", object{"pattern": "Total"})
	b.shows("gemini-cli in project")
	result := claude.start("Bash", object{"command": "go test ./...", "description": "Check the new totals"})
	b.shows("go test")
	b.shows("fix-totals")
	b.await(`document.title.startsWith("(1) ") && document.getElementById("waiting").innerText == "1"`)
	b.look("conversations")
	b.press("claude-code in project")
	b.shows("Check the new totals")
	b.shows("min left")
	b.shows("+\t\tcents += item.Price * item.Quantity")
	b.shows("-Ask finance")
	b.look("timeline")
	b.press("Allow more")
	b.press("For this conversation")
	lacks(t, result().text, "Approval needed")
	b.await(`document.activeElement.innerText.startsWith("Allowed by tester")`)
	b.shows("Take back")
	b.look("granted")
	b.press("Take back")
	b.shows("Taken back: Bash(go test *)")

	b.press("Total diff of 2 changes")
	b.shows("Back to the timeline")
	b.look("diff")
	b.press("Back to the timeline")
	b.shows("Rewind to here")
	b.visit(b.eval(`[...document.querySelectorAll("a")].findLast((a) => a.innerText == "Rewind to here").href`))
	b.shows("taking back 2 changes")
	b.look("rewind")

	// What was previewed is all that is restored.
	w.write("cart.go", "package shop // by hand\n")
	b.press("Restore the files")
	b.shows("since that preview")
	b.eval("history.back()")
	b.shows("have changed since")
	b.sendTwice("Restore all the same")
	b.shows("Took back 2 changes")
	if w.read("cart.go") != original || !w.exists("NOTES.md") {
		t.Fatalf("the rewind left %q", w.read("cart.go"))
	}
	b.shows("Its changes were undone")
	b.look("rewound")
	lacks(t, gemini.ok("Grep", object{"pattern": "Total"}), "restored")
	claude.ok("Read", object{"file_path": "cart.go"}, "The user has restored", "Undone: Edit changed cart.go", "Undone: Bash `rm NOTES.md`")
	lacks(t, claude.ok("Read", object{"file_path": "NOTES.md"}), "restored")
	b.press("Bring back")
	b.shows("reverses a restore")
	b.press("Restore the files")
	b.shows("The changes are back")
	b.shows("Brought back")
	contains(t, w.read("cart.go"), "by hand")
	w.must("undo", "--last")
	claude.ok("Bash", shell("true"), "Brought back", "Undone: ")
}

func TestCardsAreAnsweredInChromium(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	b := newTab(t)
	c := w.stdio(dial{name: "opencode"})
	link, _ := w.serveConsole()
	b.listenFromStart(`document.hasFocus = () => false; window.Notification = class { static permission = "granted"; constructor(_, { body }) { window.notified = body } }`)
	b.do(chromedp.Navigate(link))
	b.press("Approvals")
	b.shows("Nothing waits")
	b.await("knownWaiting")

	first := c.start("Bash", shell("touch first"))
	b.shows("touch first")
	b.await(`window.notified == "opencode: Bash touch first"`)
	second := c.start("Bash", shell("touch second"))
	b.shows("touch second")
	outside := c.start("Bash", object{"command": "touch third", "dangerouslyDisableSandbox": true, "description": "Write outside the project"})
	b.shows("leaves the sandbox")
	b.look("cards")

	// However slow the second click is, the next card has not taken the first one's place.
	x, y := b.point("Allow once")
	b.click(x, y, 1)
	b.click(x, y, 1)
	b.shows("Allowed once by tester")
	b.click(x, y, 1)
	wantOK(t, first())
	if b.eval(`document.querySelectorAll(".problem, .settled, [aria-busy]").length`) != "1" || len(w.waiting()) != 2 {
		t.Fatalf("after three clicks the page says:\n%s", b.eval("document.body.innerText"))
	}
	b.fill("note", "use mkdir")
	b.do(chromedp.KeyEvent(kb.Enter))
	contains(t, second().text, "declined", "use mkdir")
	b.await(`document.activeElement.innerText == "Denied by tester: use mkdir"`)
	w.must("deny", w.waiting()[0], "from a terminal")
	b.shows("Denied by tester: from a terminal")
	contains(t, outside().text, "declined")
	b.look("answered")

	// A page that has not heard of an answer says which one stands, and no more.
	late := c.start("Bash", shell("touch late"))
	b.shows("touch late")
	b.eval(`window.settle = () => {}`)
	w.must("deny", w.waiting()[0])
	contains(t, late().text, "declined")
	b.press("Allow once")
	b.await(`document.querySelector(".approval .problem")?.innerText == "this call already had an answer, which stands. Denied by tester."`)

	var long strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&long, "this is line %d of a file that goes on for long\n", i+1)
	}
	b.do(chromedp.Reload())
	written := c.start("Write", object{"file_path": "long.txt", "content": long.String()})
	b.shows("Read all of it")
	b.await(`document.body.scrollHeight < 2000 && !document.body.innerText.includes("Allow once")`)
	b.press("Read all of it to allow it")
	b.shows("this is line 3000 ")
	b.await("document.body.scrollHeight < 2000")
	b.look("long")
	b.press("Allow once")
	wantOK(t, written())
}

func TestBackToAnArtifactShowsIt(t *testing.T) {
	w := newWorld(t)
	b := newTab(t)
	w.write("page.html", `<script>parent.postMessage("ran", "*")</script>`)
	link, _ := w.serveConsole()
	address := find(t, `(http://\S+)`, w.must("call", "Artifact", `{"file_path": "page.html"}`, "--allowedTools", "Artifact"))
	b.listenFromStart(`addEventListener("message", (e) => window.heard = e.data)`)
	b.do(chromedp.Navigate(link))
	b.visit(address)
	b.press("Run its scripts")
	b.await("window.heard")
	b.press("Calls")
	b.shows("Newest first")
	b.eval("history.back()")
	b.await(`window.heard && performance.getEntriesByType("navigation")[0].type != "navigate"`)
}
