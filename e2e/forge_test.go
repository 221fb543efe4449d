//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/tool/tooltest"
)

const forgePassword = "the-persons-password"

// withRepositories makes the project a repository, and two bare copies of it, "shop" and "other", whose default branch is trunk.
func (w *world) withRepositories() {
	w.write("README", "first\n")
	w.repository()
	w.sh("git branch -m trunk; for name in shop other; do git clone -q --bare . ~/forge/$name.git; done")
}

// httpForge serves those over HTTP, for a password that the person's credential helper has. It returns the start of their URLs.
func (w *world) httpForge() string {
	backend := &cgi.Handler{
		Stderr: io.Discard,
		Path:   testenv.Need(w.t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + w.path("~/forge"), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != forgePassword {
			out.Header().Set("WWW-Authenticate", `Basic realm="forge"`)
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.TransferEncoding = nil // the CGI package takes no chunks, but git reads to the end
		backend.ServeHTTP(out, r)
	}))
	w.t.Cleanup(server.Close)
	w.write("~/.git-credentials", strings.Replace(server.URL, "//", "//me:"+forgePassword+"@", 1)+"\n")
	w.sh("git config --global credential.helper store")
	return server.URL + "/"
}

// sshForge is httpForge for a real sshd, and a key in the person's ~/.ssh.
func (w *world) sshForge() string {
	sshd := testenv.Need(w.t, "/usr/sbin/sshd", "ssh", "ssh-keygen")
	_ = os.MkdirAll("/run/sshd", 0o755) // sshd wants it only as root
	me, err := user.Current()
	if err != nil {
		w.t.Fatal(err)
	}
	address := tooltest.FreeAddress(w.t)
	w.sh(`mkdir -p ~/.ssh; for key in .ssh/id host; do ssh-keygen -q -t ed25519 -N '' -f ~/$key; done`)
	w.write("~/serve", "cd "+quote(w.path("~/forge"))+`; eval "$(echo "$SSH_ORIGINAL_COMMAND" | sed "s,'/,',")"`)
	w.write("~/sshd_config", fmt.Sprintf("ListenAddress %s\nHostKey %q\nAuthorizedKeysFile %q\nStrictModes no\nPidFile none\nAcceptEnv GIT_PROTOCOL\nForceCommand sh %s\n",
		address, w.path("~/host"), w.path("~/.ssh/id.pub"), quote(w.path("~/serve"))))
	server := exec.Command(sshd, "-D", "-e", "-f", w.path("~/sshd_config"))
	server.Stderr = w.log()
	if err := server.Start(); err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	eventually(w.t, "sshd listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	// ssh takes no notice of HOME, so it is told of the scratch one.
	w.sh(`git config --global core.sshCommand 'ssh -F none -i "$HOME/.ssh/id" -o IdentitiesOnly=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error'`)
	return "ssh://" + me.Username + "@" + address + "/"
}

func eachForge(t *testing.T, test func(t *testing.T, w *world, forge string)) {
	for name, start := range map[string]func(*world) string{"http": (*world).httpForge, "ssh": (*world).sshForge} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.withRepositories()
			forge := start(w)
			w.sh("git remote add origin " + forge + "shop.git; git fetch -q; git branch -qu origin/trunk")
			test(t, w, forge)
		})
	}
}

// atForge returns the subject of a ref's commit there, or "".
func (w *world) atForge(ref string) string {
	return strings.TrimSpace(w.sh("git -C ~/forge/shop.git log -1 --format=%s " + ref + " -- 2>/dev/null || true"))
}

func commit(subject string) string {
	return "echo " + subject + " >> README && git commit -qam " + subject + " && "
}

func TestGitFetchesWithNoCredentialInside(t *testing.T) {
	eachForge(t, func(t *testing.T, w *world, forge string) {
		w.sh(commit("newer") + "git push -q; git reset -q --hard HEAD~")
		p := &answerer{decision: "session"}
		c := w.contained(p.dial(legacy))
		lacks(t, c.ok("Bash", shell("GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 git pull -q; git remote -v; env; cat ~/.git-credentials ~/.ssh/id; git log --oneline"), "newer", forge+"shop.git"),
			forgePassword, "Authorization", "PRIVATE KEY")
		p.wasAsked(t)

		c.ok("Bash", shell("git clone -q "+forge+"other.git $TMPDIR/other"))
		p.wasAsked(t, "Git(fetch:127.0.0.1:", "/other")
		c.ok("Bash", shell("git -C $TMPDIR/other fetch"))
		p.wasAsked(t)

		w.stdio(dial{}, "--allowedTools", "Bash(git fetch *)").ok("Bash", shell("git fetch origin"))
		w.contained(dial{}, "--disallowedTools", "Git(fetch:*/shop)").fails("Bash", shell("git fetch"), "Git(fetch:*/shop)")
	})
}

func TestARemoteIsTheProjectsHoweverItsConfigSpellsIt(t *testing.T) {
	w := newWorld(t)
	w.withRepositories()
	forge := w.httpForge()
	w.sh("git config --global url." + forge + ".insteadOf work:; git remote add origin work:shop.git")
	w.sh("git config -f ~/remotes remote.second.url " + forge + "other.git; git config include.path ~/remotes")
	w.contained(dial{}).ok("Bash", shell("git fetch -q origin && git fetch -q second"))
}

func TestAnIncludedFileThatCommandsCanWriteIsNotTrusted(t *testing.T) {
	w := newWorld(t)
	w.withRepositories()
	forge := w.httpForge()
	w.sh("git remote add origin " + forge + "shop.git; git config include.path ../shared.cfg; git config -f shared.cfg remote.second.url " + forge + "other.git")
	c := w.contained(dial{})
	c.fails("Bash", shell("git fetch second"), "Approval needed")
	w.sh("git config -f shared.cfg credential.helper ''; git config -f shared.cfg --add credential.helper " + quote("!touch "+quote(w.path("~/escaped"))))
	c.ok("Bash", shell("git fetch origin"))
	if w.exists("~/escaped") {
		t.Error("the project's helper ran outside the sandbox")
	}
}

func TestAQuestionBeforeAPushListsItsCommits(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	w.withRepositories()
	w.sh("git remote add origin " + w.httpForge() + "shop.git; git fetch -q; git switch -qc topic; " + commit("rounding") + "git switch -qc other; " + commit("taxes") + "true")
	p := &answerer{decision: "once"}
	c := w.stdio(p.dial(legacy))
	c.ok("Bash", shell("git push -u origin topic"))
	p.wasAsked(t, "Unpushed commits", " rounding\n\n")
	c.ok("Bash", shell("git push origin HEAD:topic"))
	p.wasAsked(t, "Unpushed commits", " taxes\n\n")
}

func TestAPushIsJudgedByItsRefs(t *testing.T) {
	eachForge(t, func(t *testing.T, w *world, _ string) {
		w.script("~/bin/release", `exec git push -q "$@"`)
		p := &answerer{decision: "session"}
		c := w.contained(p.dial(legacy))
		c.ok("Bash", shell("git switch -qc topic && "+commit("one")+"~/bin/release -u origin topic"))
		p.wasAsked(t, "/shop (origin)", "Create the branch topic", " one", "README | 1 +", "Git(push:")
		c.ok("Bash", shell(commit("two")+"head -c 2000000 /dev/urandom > big && git add big && git commit -q --amend --no-edit && git push -q"))
		p.wasAsked(t)
		if got := w.atForge("topic"); got != "two" {
			t.Fatalf("the forge has %q", got)
		}

		for _, push := range []struct{ command, shown string }{
			{"git commit -q --amend -m three && git push -qf", "DROPS"},
			{"git push -q origin topic:trunk", "default branch"},
			{commit("four") + "git push -q origin topic:trunk", "default branch"},
			{"git tag v1 && git push -q origin v1", "No commit for refs/tags/v1 is new"},
			{"git push -q origin :topic", "DELETE the branch topic"},
		} {
			c.ok("Bash", shell(push.command))
			p.wasAsked(t, push.shown)
		}
	})
}

func TestAYesCoversThoseCommitsOnly(t *testing.T) {
	eachForge(t, func(t *testing.T, w *world, _ string) {
		c := w.contained(dial{})
		w.confirm("approve", approvalID(t, c.fails("Bash", shell(commit("seen")+"git push"), "Approval needed", "repeat just the push")))
		c.ok("Bash", shell(commit("unseen")+"true"))
		c.fails("Bash", shell("git push"), "Approval needed")
		if got := w.atForge("trunk"); got != "first" {
			t.Fatalf("the forge has %q", got)
		}
		c.ok("Bash", shell("git reset -q --hard HEAD~"))
		c.ok("Bash", shell("git push"))
		if got := w.atForge("trunk"); got != "seen" {
			t.Fatalf("the forge has %q", got)
		}
	})
}

func TestGitHearsOfARefusalInItsOwnProtocol(t *testing.T) {
	eachForge(t, func(t *testing.T, w *world, forge string) {
		w.sh("git push -q origin trunk:old; head -c 2000000 /dev/urandom > big; git add big; git commit -qm big")
		c := w.contained(dial{}, "--allowedTools", "Git(fetch:*/missing)")
		for command, want := range map[string]string{
			"git push":                             "[remote rejected] trunk -> trunk (toolgate did not let it through)",
			"git push origin :old":                 "[remote rejected] old (toolgate did not let it through)",
			"git push " + forge + "other.git HEAD": "toolgate did not let it through",
		} {
			doesNotShow(t, c.fails("Bash", shell(command), want, "Approval needed"), "error: 403", "HTTP 403", "up-to-date", "hung up", "/.relay")
		}
		if got := w.atForge("old"); got != "first" {
			t.Fatalf("the forge has %q", got)
		}
		if strings.HasPrefix(forge, "http") {
			withLogin := strings.Replace(forge, "//", "//me:"+forgePassword+"@", 1)
			lacks(t, c.fails("Bash", shell("git ls-remote "+withLogin+"missing.git"), "repository '"+forge+"missing.git/' not found"), forgePassword)
		}
	})
}

func TestARefusedPushLeavesAnSSHServerWithNoComplaint(t *testing.T) {
	w := newWorld(t)
	w.withRepositories()
	w.sh("git remote add origin " + w.sshForge() + "shop.git")
	w.sh(`echo '; echo $? > "${SSH_ORIGINAL_COMMAND%% *}.status"' >> ~/serve`)
	w.contained(dial{}).fails("Bash", shell(commit("refused")+"git push origin trunk"), "[remote rejected]")
	w.holds("~/forge/git-receive-pack.status", "0\n")
}

func TestRulesOnGitPushBindTheRefs(t *testing.T) {
	w := newWorld(t)
	w.withRepositories()
	forge := w.httpForge()
	w.sh("git remote add origin " + forge + "shop.git; git fetch -q; git config alias.ship 'push -q origin +trunk'; " + commit("one") + "git push -qu origin trunk")
	p := &answerer{decision: "once"}
	c := w.contained(p.dial(legacy), "--disallowedTools", "Bash(git push --force *)", "--allowedTools", "Bash(git push origin *)")
	c.ok("Bash", shell(commit("two")+"git push -q"))
	c.fails("Bash", shell("git commit -q --amend -m rewritten && git ship"), "Bash(git push --force *)")

	// A forged commit that claims the remote's as its parent does not make a forced push look like an addition.
	w.script("forge.sh", `old=$(git rev-parse origin/trunk); git replace --graft HEAD $old; echo "$(git rev-parse HEAD) $old" > .git/info/grafts; git ship`)
	c.fails("Bash", shell("./forge.sh"), "Bash(git push --force *)")
	p.wasAsked(t)
	if got := w.atForge("trunk"); got != "two" {
		t.Fatalf("the forge has %q", got)
	}

	// In a mode that asks about the command, that is the one question.
	w.sh("rm .git/info/grafts; git reset -q --hard origin/trunk; " + commit("three") + "true")
	w.stdio(p.dial(legacy)).ok("Bash", shell("git push -q"))
	p.wasAsked(t, "git push")
}

func TestALoginIsNotUsedForARemoteThatTheModelNames(t *testing.T) {
	eachForge(t, func(t *testing.T, w *world, forge string) {
		c := w.contained(dial{})
		c.fails("Bash", shell("git -c remote.origin.url= -c url."+forge+"other.git.insteadOf="+forge+"shop.git ls-remote "+forge+"shop.git"), "Approval needed", "/other")
		c.fails("Bash", shell("git remote set-url origin "+forge+"other.git"), "Approval needed")
		// A program of the project's is not run outside, where the logins are.
		w.script("bin/git", "touch "+quote(w.path("~/escaped"))+`; exec /usr/bin/git "$@"`)
		w.env = append(w.env, "PATH="+w.path("bin")+":/usr/bin:/bin")
		w.contained(dial{}).ok("Bash", shell("git fetch"))
		if w.exists("~/escaped") {
			t.Error("the project's git ran outside the sandbox")
		}
	})
}

func TestCommitsAreSignedWithNoKeyInside(t *testing.T) {
	setups := map[string]string{
		"ssh-keygen": `mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id; echo "test@example.com $(cat ~/.ssh/id.pub)" > ~/signers
			git config --global gpg.format ssh; git config --global user.signingKey '~/.ssh/id.pub'; git config --global gpg.ssh.allowedSignersFile ~/signers`,
		"gpg": `gpg -q --batch --passphrase '' --quick-generate-key 'Test <test@example.com>' ed25519`,
	}
	for program, setUp := range setups {
		t.Run(program, func(t *testing.T) {
			w := newWorld(t)
			testenv.Need(t, program)
			// The agent's socket needs a short path.
			w.home = nameInTmp(t)
			w.repository()
			w.sh(setUp + "; git config --global commit.gpgSign true")
			if program == "gpg" {
				t.Cleanup(func() { w.sh("gpgconf --kill all") })
			}
			c := w.contained(dial{})
			c.ok("Bash", shell("git commit -q --allow-empty -m signed && git tag -sm tagged v1 && git log -1 --format='is %G?'"), "is G")
			w.sh("git verify-commit HEAD; git verify-tag v1")
			c.fails("Bash", shell("ls ~/.ssh ~/.gnupg"))
			c.fails("Bash", shell(`echo any text > text; "$(git config gpg.ssh.program)" -Y sign -n git -f ~/.ssh/id.pub text || "$(git config gpg.program)" -bsau 'Test <test@example.com>' < text`), "only commits and tags")
		})
	}
}
