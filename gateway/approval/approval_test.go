package approval

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/tool"
)

const lifetime = 10 * time.Minute

// testStore is a Store on a real database, whose steps fail the test on an error.
type testStore struct {
	*Store
	t *testing.T
}

func openStore(t *testing.T, stateDir string) testStore {
	database := store.New(stateDir)
	t.Cleanup(func() { database.Close() })
	return testStore{NewStore(database), t}
}

func (s testStore) open(account, fingerprint string, approvers ...string) (approval *Approval, isNew bool) {
	s.t.Helper()
	approval, isNew, err := s.Open(s.t.Context(), Call{Account: account, Fingerprint: fingerprint}, Request{Tool: "Bash", Conversation: "talk", Preview: fingerprint, Approvers: approvers}, lifetime)
	if err != nil {
		s.t.Fatal(err)
	}
	return approval, isNew
}

func (s testStore) answer(id string, verdict Verdict) {
	s.t.Helper()
	if err := s.Answer(s.t.Context(), id, Answer{Verdict: verdict}, "ana"); err != nil {
		s.t.Fatal(err)
	}
}

// pending lists the fingerprints of what waits.
func (s testStore) pending(account string) (previews []string) {
	s.t.Helper()
	approvals, err := s.Pending(s.t.Context(), account)
	if err != nil {
		s.t.Fatal(err)
	}
	for _, approval := range approvals {
		previews = append(previews, approval.Preview)
	}
	return previews
}

func wantNotPending(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, ErrNotPending) {
		t.Errorf("%s: got %v", what, err)
	}
}

func TestAnApprovalIsBoundToOneAccountsCall(t *testing.T) {
	s := openStore(t, t.TempDir())
	first, isNew := s.open("ana", "make")
	again, againIsNew := s.open("ana", "make")
	if !isNew || againIsNew || again.ID != first.ID {
		t.Errorf("the same call got %s and then %s", first.ID, again.ID)
	}
	s.answer(first.ID, Once)
	if repeat, _ := s.open("ana", "make"); repeat.Verdict != Once || repeat.AnsweredBy != "ana" {
		t.Errorf("the repeated call finds %+v", repeat)
	}
	for _, other := range [][2]string{{"bob", "make"}, {"ana", "make install"}} {
		if approval, isNew := s.open(other[0], other[1]); !isNew || approval.Verdict != Pending {
			t.Errorf("%v finds %+v", other, approval)
		}
	}
}

func TestAnApprovalIsAnsweredOnceAndUsedOnce(t *testing.T) {
	state := t.TempDir()
	s, otherProcess := openStore(t, state), openStore(t, state)
	approval, _ := s.open("ana", "make")
	_, err := s.Use(t.Context(), approval.ID)
	wantNotPending(t, "using it unanswered", err)
	otherProcess.answer(approval.ID, Denied)
	wantNotPending(t, "a second answer", s.Answer(t.Context(), approval.ID, Answer{Verdict: Once}, "ana"))

	var uses atomic.Int32
	var using sync.WaitGroup
	for _, user := range []testStore{s, otherProcess, s, otherProcess} {
		using.Go(func() {
			used, err := user.Use(t.Context(), approval.ID)
			if err == nil && used.Verdict == Denied {
				uses.Add(1)
			} else {
				wantNotPending(t, "a second use", err)
			}
		})
	}
	using.Wait()
	if _, isNew := s.open("ana", "make"); uses.Load() != 1 || !isNew {
		t.Errorf("it was used %d times; the next call asks anew: %v", uses.Load(), isNew)
	}
}

func TestApprovalsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openStore(t, t.TempDir())
		ignored, _ := s.open("ana", "ignored")
		answered, _ := s.open("ana", "answered")
		time.Sleep(lifetime - time.Second)
		s.answer(answered.ID, Once)
		time.Sleep(time.Second)
		wantNotPending(t, "a late answer", s.Answer(t.Context(), ignored.ID, Answer{Verdict: Once}, "ana"))
		if waiting := s.pending(""); waiting != nil {
			t.Errorf("%q still wait", waiting)
		}

		// An answer gives the call a full lifetime to come back.
		time.Sleep(lifetime - 2*time.Second)
		if _, err := s.Get(t.Context(), answered.ID); err != nil {
			t.Error(err)
		}
		time.Sleep(time.Second)
		_, err := s.Use(t.Context(), answered.ID)
		wantNotPending(t, "a late use", err)
		if next, isNew := s.open("ana", "answered"); !isNew || next.Verdict != Pending {
			t.Errorf("an expired answer is found again: %+v", next)
		}
	})
}

func TestAFloodDropsOnlyItsOwnOldestApprovals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openStore(t, t.TempDir())
		s.open("bob", "Bob's")
		answered, _ := s.open("ana", "answered")
		s.answer(answered.ID, Once)
		for i := range MaxPending + 2 {
			time.Sleep(time.Millisecond)
			s.open("ana", fmt.Sprint(i))
		}
		if all := s.pending(""); len(all) != MaxPending+1 || all[0] != "Bob's" || all[1] != "2" {
			t.Errorf("%d wait, first %q", len(all), all[:2])
		}
		if _, err := s.Use(t.Context(), answered.ID); err != nil {
			t.Errorf("an answer was lost: %v", err)
		}
	})
}

func TestWhoMayAnswer(t *testing.T) {
	ana := &tool.Account{Name: "ana", Groups: []string{"ops", "leads"}}
	admin := &tool.Account{Name: "root", Admin: true}
	inOneGroup := &tool.Account{Name: "bob", Groups: []string{"ops"}}
	approver := &tool.Account{Name: "cy", Groups: []string{"leads", "ops"}}
	both := []string{"ops", "leads"}
	s := openStore(t, t.TempDir())
	for name, c := range map[string]struct {
		approvers []string
		person    *tool.Account
		verdict   Verdict
		want      bool
	}{
		"the caller":                   {nil, ana, Always, true},
		"another user":                 {nil, approver, Once, false},
		"an admin":                     {nil, admin, Once, false},
		"an approver, once":            {both, approver, Once, true},
		"an approver, declining":       {both, approver, Denied, true},
		"an approver, for good":        {both, approver, Always, false},
		"someone in one of the groups": {both, inOneGroup, Once, false},
		"the caller, who is in both":   {both, ana, Once, false},
	} {
		approval, _ := s.open("ana", name, c.approvers...)
		err := s.AnswerAs(t.Context(), approval.ID, Answer{Verdict: c.verdict}, c.person)
		after, _ := s.open("ana", name, c.approvers...)
		if (err == nil) != c.want || (after.Verdict == c.verdict) != c.want {
			t.Errorf("%s: the verdict is %q, with %v", name, after.Verdict, err)
		}
	}
}

func TestTheCallerCanOnlyDeclineWhatNeedsAnApprover(t *testing.T) {
	s := openStore(t, t.TempDir())
	approval, _ := s.open("ana", "deploy", "ops")
	if err := s.Answer(t.Context(), approval.ID, Answer{Verdict: Once}, "ana"); err == nil || !strings.Contains(err.Error(), "the group ops") {
		t.Errorf("got %v", err)
	}
	s.answer(approval.ID, Denied)
}

func TestOthersApprovalsAreShownOnlyIfTheyHaveApprovers(t *testing.T) {
	s := openStore(t, t.TempDir())
	s.open("ana", "private")
	s.open("ana", "deploy", "ops")
	var shown []string
	err := s.Concerning(t.Context(), "bob", func(a *Approval) { shown = append(shown, a.Preview) })
	if err != nil || fmt.Sprint(shown) != "[deploy]" || s.pending("bob") != nil {
		t.Errorf("Bob is shown %q, %v", shown, err)
	}
}

func TestAWebhookGetsNoInputAndItsAddressStaysOutOfErrors(t *testing.T) {
	bodies := make(chan []byte, 1)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		bodies <- body
	}))
	defer webhook.Close()
	approval := &Approval{ID: "abc", Account: "<!everyone>", Request: Request{Tool: "Bash", Preview: "private input", Approvers: []string{"ops"}}}
	if err := approval.Summon(t.Context(), webhook.URL, ""); err != nil {
		t.Fatal(err)
	}
	body := <-bodies
	const want = "&lt;!everyone&gt; wants to use Bash, which needs another person in the group ops: approval abc"
	if rawjson.Text(body, "text") != want || strings.Contains(string(body), "private input") {
		t.Errorf("got %s", body)
	}

	broken := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer broken.Close()
	if err := approval.Summon(t.Context(), broken.URL+"/secret-path", ""); err == nil || strings.Contains(err.Error(), "secret-path") {
		t.Errorf("got %v", err)
	}
}

func TestANoteReachesTheProcessThatWaits(t *testing.T) {
	state := t.TempDir()
	s, otherProcess := openStore(t, state), openStore(t, state)
	opened, _ := s.open("ana", "make")
	if err := otherProcess.Answer(t.Context(), opened.ID, Answer{Verdict: Denied, Note: " use git rm\n"}, "ana"); err != nil {
		t.Fatal(err)
	}
	used, err := s.Use(t.Context(), opened.ID)
	if err != nil || used.Answer != (Answer{Denied, "use git rm"}) || !reflect.DeepEqual(used.Request, opened.Request) {
		t.Errorf("got %+v, %v", used, err)
	}
}

func TestAnotherConversationInheritsOnlyAnAnswerThatItIsLetTo(t *testing.T) {
	s := openStore(t, t.TempDir())
	for _, c := range []struct {
		verdict        Verdict
		inherits, want bool
	}{{Pending, true, false}, {Once, false, false}, {Once, true, true}, {Session, true, false}} {
		call := fmt.Sprint(c)
		first, _ := s.open("ana", call)
		if c.verdict != Pending {
			s.answer(first.ID, c.verdict)
		}
		other := Call{Account: "ana", Caller: "other", Fingerprint: call, Inherits: func(*Approval) bool { return c.inherits }}
		second, _, err := s.Open(t.Context(), other, Request{}, lifetime)
		if err != nil || (second.ID == first.ID) != c.want {
			t.Errorf("%+v: got %+v, %v", c, second, err)
		}
	}
}

func TestAGrantIsThereFromTheAnswerUntilItIsTakenBack(t *testing.T) {
	s := openStore(t, t.TempDir())
	opened, _ := s.open("ana", "make")
	s.answer(opened.ID, Session)
	others, _ := s.Grants(t.Context(), "bob", "talk")
	grants, err := s.Grants(t.Context(), "ana", "talk")
	if err != nil || len(grants) != 1 || grants[0].Fingerprint != "make" || others != nil {
		t.Fatalf("Ana has %+v and Bob %+v, %v", grants, others, err)
	}
	if err := s.TakeBack(t.Context(), "talk", grants[0]); err != nil {
		t.Fatal(err)
	}
	grants, _ = s.Grants(t.Context(), "ana", "talk")
	if _, isNew := s.open("ana", "make"); grants != nil || !isNew {
		t.Errorf("%+v are left; the call asks anew: %v", grants, isNew)
	}
}

func TestOnlySomeoneWhoCouldAnswerCountsAsWatching(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openStore(t, t.TempDir())
		own, _ := s.open("ana", "make")
		needsOps, _ := s.open("ana", "deploy", "ops")
		for _, c := range []struct {
			person tool.Account
			want   string
		}{
			{tool.Account{Name: "ana", Groups: []string{"ops"}}, "true false"},
			{tool.Account{Name: "bob"}, "false false"},
			{tool.Account{Name: "cy", Groups: []string{"ops"}}, "false true"},
			{tool.Account{}, "true false"},
		} {
			err := s.Watch(t.Context(), c.person.Name, &c.person)
			first, _ := s.IsWatched(t.Context(), own)
			second, _ := s.IsWatched(t.Context(), needsOps)
			if got := fmt.Sprint(first, second); got != c.want || err != nil {
				t.Errorf("%+v: %s, %v", c.person, got, err)
			}
			time.Sleep(WatchLifetime)
		}
	})
}
