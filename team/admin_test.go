package team

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/toolgate/toolgate/gateway/audit"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestDeletingAUserCoversEveryTable(t *testing.T) {
	tables, err := newDirectory(t).texts(t.Context(), `
		SELECT m.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table' AND c.name = 'principal' AND m.name <> 'audit'`)
	if err != nil || !slices.Equal(sortedSet(tables), sortedSet(userTables)) {
		t.Errorf("userTables must list %v (%v)", sortedSet(tables), err)
	}
}

func TestTwoAdminsCannotBothStepDown(t *testing.T) {
	d, ctx := newDirectory(t), t.Context()
	admin := newAdmin(t, d)
	must(t, admin.AddUser(ctx, "ana", RightsChange{Admin: new(true)}), admin.AddUser(ctx, "bob", RightsChange{Admin: new(true)}))
	results := make(chan error)
	go func() { results <- admin.SetRights(ctx, "ana", AnyVersion, RightsChange{Admin: new(false)}) }()
	go func() { results <- admin.RevokeUser(ctx, "bob") }()
	if first, second := <-results, <-results; (first == nil) == (second == nil) {
		t.Errorf("got %v and %v", first, second)
	}
}

func TestWithNoAuditLogAccessIsOnlyTakenAway(t *testing.T) {
	d, ctx := newDirectory(t), t.Context()
	must(t, newAdmin(t, d).AddUser(ctx, "ana", RightsChange{}))
	unrecorded := Admin{Directory: d, Audit: audit.New("")}
	if _, _, err := unrecorded.CreateToken(ctx, TokenRequest{User: "ana"}); !errors.Is(err, errNotRecorded) {
		t.Errorf("making a token gave %v", err)
	}
	must(t, unrecorded.RevokeUser(ctx, "ana"))
	if user, _ := d.User(ctx, "ana"); user.Status != Revoked {
		t.Errorf("she is %s", user.Status)
	}
}

func TestTheProvidersLatestWordCounts(t *testing.T) {
	type step struct {
		// age is the token's, in minutes. Its word lasts an hour.
		age     int
		refused bool
		want    bool
	}
	for name, steps := range map[string][]step{
		"an older token after a refusal": {{9, false, true}, {5, true, false}, {9, false, false}},
		"a refusal in the same second":   {{5, false, true}, {5, true, false}, {5, false, false}},
		"taken back at the provider":     {{9, false, true}, {5, true, false}, {1, false, true}, {5, true, false}, {1, false, true}},
		"a token older than the limit":   {{61, false, false}, {1, false, true}},
	} {
		d, now := newDirectory(t), time.Now().Truncate(time.Second)
		for i, s := range steps {
			issued := now.Add(-time.Duration(s.age) * time.Minute)
			_, err := d.RecordClaims(t.Context(), Identity{Name: "ana", Refused: s.refused, Issued: issued, Lapses: issued.Add(time.Hour)})
			if (err == nil) != s.want || err != nil && !errors.Is(err, ErrNoAccess) {
				t.Errorf("%s, step %d: %v", name, i, err)
			}
		}
	}
}

func TestARefusalTakesOnlyWhatTheProviderGave(t *testing.T) {
	d, ctx, now := newDirectory(t), t.Context(), time.Now()
	contractor, _, err := newAdmin(t, d).CreateToken(ctx, TokenRequest{User: "cy"})
	must(t, err)
	for _, name := range []string{"cy", "stranger"} {
		if _, err := d.RecordClaims(ctx, Identity{Name: name, Refused: true, Issued: now}); !errors.Is(err, ErrNoAccess) {
			t.Errorf("%s: %v", name, err)
		}
	}
	_, err = d.Verify(ctx, contractor)
	if users, _ := d.Users(ctx); err != nil || len(users) != 1 {
		t.Errorf("%d users, and the token gives %v", len(users), err)
	}
}

func TestLoginsFromBeforeARevocationStayDead(t *testing.T) {
	d, ctx := newDirectory(t), t.Context()
	admin, old := newAdmin(t, d), Identity{Name: "ana", Rights: Rights{Admin: true}, Issued: time.Now().Add(-time.Minute)}
	admin.KeepAnAdmin = false
	_, err := d.RecordClaims(ctx, old)
	must(t, err, admin.RevokeUser(ctx, "ana"), admin.LetInAgain(ctx, "ana", AnyVersion))
	_, err = d.RecordClaims(ctx, old)
	if user, _ := d.User(ctx, "ana"); !errors.Is(err, ErrNoAccess) || user.IsAdmin() {
		t.Errorf("%+v, %v", user, err)
	}
}

func TestUsersFromBeforeTheLimitGetAWholePeriod(t *testing.T) {
	d, ctx := newDirectory(t), t.Context()
	_, err := d.RecordClaims(ctx, Identity{Name: "ana", Issued: time.Now().AddDate(-1, 0, 0)})
	must(t, err, d.LimitClaims(ctx, time.Hour), d.suspendLapsed(ctx))
	if user, _ := d.User(ctx, "ana"); user.Status != Active || time.Until(user.Lapses).Round(time.Minute) != time.Hour {
		t.Errorf("%+v", user)
	}
}

func TestIDsThatDifferInCaseAreNeverOneUser(t *testing.T) {
	d, ctx := newDirectory(t), t.Context()
	for _, name := range []string{"aB", "Ab", "k@example.com", "\u212a@example.com"} {
		if user, err := d.RecordClaims(ctx, Identity{Name: name, Issued: time.Now()}); err != nil || user.Name != name {
			t.Errorf("%s: %+v, %v", name, user, err)
		}
	}
	must(t, newAdmin(t, d).AddUser(ctx, "Bob", RightsChange{}))
	if _, err := d.RecordClaims(ctx, Identity{Name: "bob", Issued: time.Now()}); !errors.Is(err, ErrNoAccess) {
		t.Errorf("bob beside an admin's Bob: %v", err)
	}
}
