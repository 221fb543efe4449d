package audit

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
)

func TestWritersShareARotatingLog(t *testing.T) {
	const writers, calls = 4, 300
	state := t.TempDir()
	var writing sync.WaitGroup
	for writer := range writers {
		writing.Go(func() {
			log := New(state)
			defer log.Close()
			log.Configure(Limits{FileBytes: 20 << 10}, nil)
			for call := range calls {
				record := &Record{Time: time.Now(), ID: fmt.Sprint(writer, "-", call), Input: []byte("{\n}")}
				err := log.Begin(record)
				record.Outcome, record.DurationMS = OK, 1.5
				if err != nil || log.Finish(record) != nil {
					t.Error(err)
				}
			}
		})
	}
	writing.Wait()
	finished := map[string]bool{}
	err := New(state).Read(t.Context(), Filter{}, func(r *Record) {
		if finished[r.ID] || r.Outcome != OK || r.DurationMS != 1.5 {
			t.Errorf("repeated or unfinished: %+v", r)
		}
		finished[r.ID] = true
	})
	if err != nil || len(finished) != writers*calls || len(rotatedFiles(Dir(state))) < 5 {
		t.Errorf("%d records in %d files: %v", len(finished), len(rotatedFiles(Dir(state))), err)
	}
}

func TestOldFilesGoAndATornLineSpoilsNoOther(t *testing.T) {
	state := t.TempDir()
	if err := os.MkdirAll(Dir(state), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(Dir(state), currentName), []byte(`{"v":1,"to`), 0o600); err != nil {
		t.Fatal(err)
	}
	log := New(state)
	defer log.Close()
	ids := func(add ...string) (got string) {
		for _, id := range add {
			if err := log.Finish(&Record{Time: time.Now(), ID: id, Outcome: OK}); err != nil {
				t.Fatal(err)
			}
		}
		if err := New(state).Read(t.Context(), Filter{}, func(r *Record) { got += r.ID }); err != nil {
			t.Fatal(err)
		}
		return got
	}
	if got := ids("a"); got != "a" {
		t.Errorf("after a torn line: %q", got)
	}
	log.Configure(Limits{FileBytes: 1, Files: 2}, nil)
	if got := ids("b", "c", "d"); got != "cd" {
		t.Errorf("after rotation: %q", got)
	}
	for limit, want := range []string{"cd", "d", "cd", "cd"} {
		records, err := log.Query(t.Context(), Filter{}, limit)
		got := ""
		for _, record := range records {
			got += record.ID
		}
		if got != want || err != nil {
			t.Errorf("the latest %d are %q, %v", limit, got, err)
		}
	}
}

func TestSecretsAreMasked(t *testing.T) {
	const secret = "Zq8vLm2xRt7wKp4nBd9s"
	masker := newMasker(map[string]string{"DEPLOY_TOKEN": "from-the-environment", "EDITOR": "ordinary-value"})
	for _, text := range []string{
		"curl -H 'Authorization: Basic %s' x", "Bearer %s", "API_KEY=%s make", `export DB_PASSWORD="a %s"`, "mysql --password %s", "token: %s",
		"git clone https://me:%s@example.com/r", "curl -u me:%s x", "https://example.com/?api_key=%s&x=1", `{"client_secret": "%s"}`,
		"ghp_%s", "sk-ant-%s", "-----BEGIN RSA PRIVATE KEY-----\n%s\n", "eyJhbGciOiJI.%s.sig",
	} {
		input := rawjson.Object{}.AddText("command", fmt.Sprintf(text, secret)+" from-the-environment").Bytes()
		if got := string(appendInput(nil, input, masker)); strings.Contains(got, secret) || strings.Contains(got, "from-the-env") {
			t.Errorf("%s", got)
		}
	}
	const nested = `{"a":[{"Password":["x"],"accessToken":7}],"max_tokens":9,"key":"Enter","command":"git commit -m 'the token parser' ordinary-value"}`
	if got := string(appendInput(nil, []byte(nested), masker)); got != strings.NewReplacer(`["x"]`, `"[masked]"`, `:7`, `:"[masked]"`).Replace(nested) {
		t.Errorf("got %s", got)
	}
}

func TestAKnownSecretIsMaskedWhenEscapedOrCut(t *testing.T) {
	masker := newMasker(map[string]string{"DB_PASSWORD": "Fäke&Horse/42"})
	padding := strings.Repeat("x", maxStringBytes-8)
	for input, want := range map[string]string{
		`{"a":"use F\u00e4ke\u0026Horse\/42 now"}`: `{"a":"use [masked] now"}`,
		`{"a":"` + padding + `Fäke&Horse/42 now"}`: `{"a":"` + padding + `[masked]…[cut 10 bytes]"}`,
	} {
		if got := appendInput(nil, []byte(input), masker); string(got) != want {
			t.Errorf("got %s", got)
		}
	}
}

// FuzzRecordedInput checks that whatever is masked or cut, the line stays valid and bounded.
func FuzzRecordedInput(f *testing.F) {
	for _, unit := range []string{`é`, `\\`, `\"`, `\u00e9`, `\ud83d\ude00`, "\xff", `token=`} {
		for shift := range 7 {
			f.Add([]byte(`{"a":"` + strings.Repeat("x", shift) + strings.Repeat(unit, 1100) + `"}`))
		}
	}
	f.Add([]byte(`{"a":[` + strings.Repeat(`{"b":[1]},`, 9000) + `{}],"c":[],"d":{}}`))
	f.Fuzz(func(t *testing.T, input []byte) {
		if rawjson.Check(input) != nil || !rawjson.IsObject(input) {
			return
		}
		if line := (&Record{Input: input}).appendLine(nil, newMasker(nil)); !json.Valid(line) || len(line) > 4*maxInputBytes || strings.Count(string(line), "\n") != 1 {
			t.Fatalf("%q", line)
		}
	})
}
