//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/tool/tooltest"
)

// shareDatabase has every command of the world use a new PostgreSQL, and returns the folder of the workspaces.
func (w *world) shareDatabase() (*postgres, string) {
	database := startPostgres(w.t)
	w.env = append(w.env, "TOOLGATE_DATABASE="+database.url, "TOOLGATE_SECRET_KEY="+strings.Repeat("k", 32), "TOOLGATE_TEAM_WORKSPACES="+w.path("volume"))
	return database, w.path("volume")
}

// replicas start together, each with a state folder of its own.
func (w *world) replicas(addresses ...string) []*endpoint {
	started := make([]*endpoint, len(addresses))
	var starting sync.WaitGroup
	for i, address := range addresses {
		starting.Go(func() { started[i] = w.listen("--team", "--http", address, "--state-dir", w.path("state-"+address)) })
	}
	starting.Wait()
	return started
}

func (e *endpoint) kill() {
	_ = e.cmd.Process.Kill()
	<-e.exited
}

func TestReplicasShareTheirState(t *testing.T) {
	w := newWorld(t)
	w.shareDatabase()
	w.useModel("anthropic", inOrder(says("done")))
	both := w.replicas(tooltest.FreeAddress(t), tooltest.FreeAddress(t))
	secret := w.newToken("ana", "--group", "dev", "--admin")
	one, two := both[0].as(dial{}, secret), both[1].as(answering(legacy, object{"decision": "always"}), secret)

	one.ok("TaskCreate", object{"subject": "first", "description": "d"})
	two.ok("TaskCreate", object{"subject": "second", "description": "d"})
	two.ok("TaskUpdate", object{"taskId": "2", "addBlockedBy": []string{"1"}})
	one.fails("TaskUpdate", object{"taskId": "1", "addBlockedBy": []string{"2"}})
	one.ok("TaskUpdate", object{"taskId": "1", "status": "in_progress", "owner": "ana"})
	two.ok("TaskList", object{}, "first", "in_progress")
	two.ok("TaskUpdate", object{"taskId": "1", "status": "deleted"})

	trigger := find(t, `Created (\w+)`, one.ok("RemoteTrigger", object{"action": "create", "body": object{"name": "n", "prompt": "p"}}))
	two.ok("RemoteTrigger", object{"action": "update", "trigger_id": trigger, "body": object{"prompt": "changed"}})
	two.ok("RemoteTrigger", object{"action": "run", "trigger_id": trigger})
	eventually(t, "the run is seen", func() bool {
		return strings.Contains(one.ok("RemoteTrigger", object{"action": "list_runs"}), "completed")
	})
	one.ok("RemoteTrigger", object{"action": "delete", "trigger_id": trigger})

	two.ok("Write", object{"file_path": "a", "content": "x"})
	edit := object{"file_path": "a", "old_string": "x", "new_string": "xx"}
	eventually(t, "her saved rule holds on the other replica", func() bool { return !one.call("Edit", edit).failed })
	one.call("Read", object{"file_path": "nul\x00\xff"})
	eventually(t, "the audit has both replicas' calls", func() bool {
		listed := w.must("audit", "--user", "ana", "-n", "0")
		return strings.Count(listed, "TaskCreate") == 2 && strings.Contains(listed, "nul")
	})

	contains(t, w.must("token", "list"), "ana", "dev", "true")
	w.must("token", "revoke", "ana")
	for _, replica := range both {
		eventually(t, "she is kept out", func() bool {
			status, _ := callOnce(replica.url, secret, "TodoRead", object{}, nil)
			return status == 401
		})
	}
}

func TestTwoReplicasOutliveAKillAndADatabaseRestart(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	database, volume := w.shareDatabase()
	w.settings(object{"permissions": object{"allow": []string{"Edit"}, "ask": []string{"Edit(approved)"}}})
	w.useModel("anthropic", func(r *heard) step {
		if r.Turn() == 0 {
			return runsCommand("echo " + find(t, `job-\d+`, r.Last()) + " >> fired")
		}
		return says("done")
	})
	lines := func(user, name string) []string {
		data, _ := os.ReadFile(filepath.Join(volume, user, "work", name))
		return strings.Fields(string(data))
	}
	addresses := []string{tooltest.FreeAddress(t), tooltest.FreeAddress(t)}
	var tokens []string
	for i := range 6 {
		tokens = append(tokens, w.newToken(fmt.Sprint("user", i)))
	}

	// Jobs that are due when both replicas start are seen by both at once.
	const jobs = 8
	first := w.replicas(addresses[0])[0]
	for i := range jobs {
		_, body := callOnce(first.url, tokens[0], "CronCreate", object{"cron": "0 0 1 1 *", "prompt": fmt.Sprint("job-", i), "durable": true, "recurring": i%2 == 0}, nil)
		lacks(t, body, `"isError":true`)
	}
	first.kill()
	if _, err := database.Exec(`UPDATE jobs SET next_at = 1`); err != nil {
		t.Fatal(err)
	}
	both := w.replicas(addresses...)
	front := startNginx(t, addresses...)
	eventually(t, "the jobs fire", func() bool { return len(lines("user0", "fired")) >= jobs })

	// Each user's calls leave a line behind, so the disk knows which ran.
	var answered [6]atomic.Int64
	var granted atomic.Int64
	var load sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for user, secret := range tokens {
		load.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				if status, body := callOnce(front, secret, "Bash", object{"command": fmt.Sprintf("echo call-%d-%d >> ran", user, i)}, nil); status == 200 && !strings.Contains(body, `"isError":true`) {
					answered[user].Add(1)
				}
			}
		})
	}
	// Meanwhile the same call is repeated on both replicas, and approved each time that it waits.
	for _, url := range []string{both[0].url, both[1].url, both[0].url, both[1].url} {
		load.Go(func() {
			for ctx.Err() == nil {
				callOnce(url, tokens[1], "Bash", object{"command": "echo once >> approved"}, nil)
			}
		})
	}
	load.Go(func() {
		shared := store.NewShared(database.url)
		defer shared.Close()
		for approvals, answered := approval.NewStore(shared), map[string]bool{}; ctx.Err() == nil; {
			pending, _ := approvals.Pending(ctx, "")
			for _, p := range pending {
				// A verdict whose commit went unanswered may count all the same.
				_ = approvals.Answer(ctx, p.ID, approval.Answer{Verdict: approval.Once}, "test")
				if !answered[p.ID] {
					answered[p.ID] = true
					granted.Add(1)
				}
			}
		}
	})
	progress := func(when string) {
		for user := range answered {
			goal := answered[user].Load() + 5
			eventually(t, fmt.Sprint("user", user, " is served ", when), func() bool { return answered[user].Load() >= goal })
		}
		goal := len(lines("user1", "approved")) + 3
		eventually(t, "approvals are used "+when, func() bool { return len(lines("user1", "approved")) >= goal })
	}
	progress("at first")
	both[0].kill()
	progress("by one replica")
	database.crash()
	eventually(t, "the replica is not ready", func() bool { status, _ := statusAndBody(bearer("").Get(both[1].url + "/readyz")); return status == 503 })
	database.boot()
	progress("after the database's restart")
	w.replicas(addresses[0])
	progress("by both again")
	stop()
	load.Wait()

	var records []audit.Record
	if err := json.Unmarshal([]byte(w.must("audit", "--json", "-n", "0")), &records); err != nil {
		t.Fatal(err)
	}
	recorded, used := map[string]int{}, map[string]int{}
	for _, r := range records {
		if r.Outcome != audit.Refused && r.Outcome != audit.Invalid {
			recorded[r.Summary()]++
			if r.Answer != "" {
				used[r.Approval]++
			}
		}
	}
	ran := 0
	for user := range tokens {
		for _, call := range lines(fmt.Sprint("user", user), "ran") {
			ran++
			if recorded["echo "+call+" >> ran"] != 1 {
				t.Errorf("%s ran, and is in the audit %d times", call, recorded["echo "+call+" >> ran"])
			}
		}
	}
	for id, times := range used {
		if times > 1 {
			t.Errorf("the approval %s was used %d times", id, times)
		}
	}
	approved := len(lines("user1", "approved"))
	if approved > int(granted.Load()) || approved > len(used) {
		t.Errorf("a call ran %d times, on %d approvals of which the audit has %d", approved, granted.Load(), len(used))
	}
	if fired := lines("user0", "fired"); len(fired) != jobs {
		t.Errorf("%d jobs fired as %q", jobs, fired)
	}
	t.Logf("%d calls ran, and %d more on %d approvals", ran, approved, granted.Load())
}

func TestAllOfAUsersTokensReachOneReplica(t *testing.T) {
	w := newWorld(t)
	w.shareDatabase()
	addresses := []string{tooltest.FreeAddress(t), tooltest.FreeAddress(t)}
	w.replicas(addresses...)
	front := startNginx(t, addresses...)
	// The mode lives in one replica's memory.
	callOnce(front, w.newToken("ana"), "EnterPlanMode", object{}, nil)
	for range 8 {
		_, body := callOnce(front, w.newToken("ana"), "Brief", object{}, nil)
		contains(t, body, "Mode: plan")
	}
	if status, _ := callOnce(front, "tg_unknown", "Brief", object{}, nil); status != 401 {
		t.Errorf("a stranger got %d", status)
	}
}
