package confine

import (
	"reflect"
	"slices"
	"testing"
)

func full(host string, writable ...string) *Profile {
	some := []string{"/some"}
	return &Profile{
		Enabled: true, Required: true, NeedsMasks: some, Workdirs: some, Writable: writable, ReadOnly: some, Hidden: some, Readable: some,
		Mask: func(string, bool) Access { return Open }, MaskRoots: some, WithheldEnv: some, Sockets: some, AllSockets: true, Isolation: &Isolation{}, TempClaims: "/claims", IsSecret: func(string) bool { return true },
		MayMask: func(string) bool { return true }, StateDir: "/state",
		PrivateTemp: "/a", Caches: "/a",
		AllowHost: func(name string) bool { return name == host || name == "both.example" },
	}
}

// A field that is added to Profile fails this test until Intersect says what becomes of it.
func TestIntersectCoversEveryField(t *testing.T) {
	both := reflect.ValueOf(*Intersect(full("a", "/w"), full("b", "/w")))
	for field, value := range both.Fields() {
		perCommand := field.Name == "Limits" || field.Name == "Opened" || field.Name == "base"
		if value.IsZero() && !perCommand {
			t.Errorf("Intersect drops %s", field.Name)
		}
	}
}

func TestIntersectOpensOnlyWhatBothDo(t *testing.T) {
	a := full("a.example", "/a", "/both")
	both := Intersect(a, full("b.example", "/both/inner", "/b"))
	if !slices.Equal(both.Writable, []string{"/both/inner"}) {
		t.Errorf("writable: %q", both.Writable)
	}
	if both.AllowHost("a.example") || both.AllowHost("b.example") || !both.AllowHost("both.example") {
		t.Error("the hosts are not those that both allow")
	}
	if Intersect(&Profile{}, a) != a {
		t.Error("a sandbox that is off loosens one that is on")
	}
}
