package redact

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	key = "q8Zr4Lw0Xk2Vb7Nc9Td1"
	// token is in two parts, so that no scanner takes this file for a leak.
	token = "ghp_" + "u7Qw2Ee9Rt4Yy6Ui1Op3As5Df8Gh0Jk2Lz9X"
	pem   = "-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIP1q8Zr4Lw0Xk2Vb7Nc9Td1u7Qw2Ee9Rt4Yy6Ui1Op3A\ns5Df8Q==\n-----END PRIVATE KEY-----\n"
)

func viewOf(t testing.TB, files map[string]string) *View {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	for name, content := range files {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s := New(nil)
	s.Refresh(dir)
	return s.For(dir, dir, nil)
}

func TestAFileIsReadHoweverItWasSaved(t *testing.T) {
	wide := "\xff\xfe" + widen("API_KEY="+key+"\r\n") + "\x00"
	for _, content := range []string{
		wide,
		"\xfe\xff\x00" + widen("API_KEY="+key),
		"A=1 # one\rAPI_KEY=" + key + "\rB=2\r",
		"API_KEY=`" + key + "`\n",
		"API_KEY=${API_KEY:-" + key + "}\n",
		`export API_KEY="${API_KEY:-` + key + `}"`,
		"export API_KEY=" + key + " PORT=3000\n",
		"export PORT=3000 HOST=a API_KEY=" + key + "\n",
	} {
		if got := viewOf(t, map[string]string{".env": content}).Mask("bad key " + key); !strings.HasPrefix(got, "bad key [secret:API_KEY") {
			t.Errorf("with %q: got %q", content, got)
		}
	}
	if got := viewOf(t, map[string]string{".env": wide}).Mask(wide); strings.Contains(got, widen(key)) {
		t.Errorf("got %q", got)
	}
}

func TestWhichValuesAreSecret(t *testing.T) {
	for line, want := range map[string]string{
		"API_KEY=" + key:                            "API_KEY=[secret:API_KEY]",
		"\ufeffexport A='" + key + "'\r\n":          "\ufeffexport A='[secret:A]'\r\n",
		`B="` + key + `" # a comment`:               `B="[secret:B]" # a comment`,
		"SESSION=Tr0ub4dor&3":                       "SESSION=[secret:SESSION]",
		"DB_PASSWORD=postgres":                      "DB_PASSWORD=[secret:DB_PASSWORD]",
		"URL=postgres://app:s3cr3t-pw@db:5432/shop": "URL=postgres://app:[secret:URL_PASSWORD]@db:5432/shop",
		"HOOK=https://hooks.example.com/a/" + key:   "HOOK=https://hooks.example.com/a/[secret:HOOK]",

		"# Staging: use " + key + ", please!": "# Staging: use [secret:Staging], please!",

		"# Note: don't commit this file!": "", "# TODO: rotate (monthly), see https://wiki.example.com/keys?id=4": "",
		"DEBUG=true": "", "PORT=3000": "", "HOST=localhost": "", "NODE_ENV=development": "", "REGION=us-east-1": "", "TITLE=My Cool App": "",
		"API=https://api.example.com/v2": "", "KEY_FILE=/etc/app/key": "", "USE_TOKEN=false": "", "MODEL=gpt-4o-mini": "", "FROM=noreply@example.com": "",
	} {
		if want == "" {
			want = line
		}
		if got := viewOf(t, map[string]string{".env": line}).Mask(line); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhereAValueIsMasked(t *testing.T) {
	v := viewOf(t, map[string]string{
		".env": "API_KEY=" + key + "\nDB_PASSWORD=postgres\nSIGNING_SECRET=a&b/c\"d+9999\nDEV_SECRET=the-shared-one\n", ".env.example": "DEV_SECRET=the-shared-one\n",
		".hidden/deep/.env": "DEEP_TOKEN=far-down-value\n",
	})
	for text, want := range map[string]string{
		`{"k":"` + key + `"}`:              `{"k":"[secret:API_KEY]"}`,
		`import "postgres"`:                "",
		"the-shared-one":                   "",
		"sk_stream_wait_memory_v2_handler": "",
		"AKIA" + "IOSFODNN7EXAMPLE":        "",
		"auth_test.go:9:" + token:          "",
		`if line == "-----BEGIN PRIVATE KEY-----" { return errNotSupportedHere }`: "",
		".hidden/deep/.env:1:DEEP_TOKEN=far-down-value":                           ".hidden/deep/.env:1:DEEP_TOKEN=[secret:DEEP_TOKEN]",
		"auth.go:9:" + token: "auth.go:9:" + distinct("token", token),
	} {
		if want == "" {
			want = text
		}
		if got := v.Mask(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, text := range []string{`"a\u0026b\/c\"d+9999"`, "?s=a%26b%2Fc%22d%2B9999"} {
		if got := v.Mask(text); strings.Contains(got, "9999") {
			t.Errorf("got %q", got)
		}
	}
}

func TestAStreamMasksWhereverItIsCut(t *testing.T) {
	v := viewOf(t, map[string]string{".env": "API_KEY=" + key})
	text := "one " + key + "\n" + pem + "two " + token + " anOrdinaryLongIdentifier"
	want := v.Mask(text)
	if strings.Contains(want, "q8Zr") || strings.Contains(want, "s5Df8") || strings.Count(want, "\n") != 5 || !strings.HasSuffix(want, "Identifier") {
		t.Fatalf("got %q", want)
	}
	for cut := range len(text) {
		var out strings.Builder
		stream := v.Stream(&out)
		_, _ = stream.Write([]byte(text[:cut]))
		_, _ = stream.Write([]byte(text[cut:]))
		stream.Flush()
		if out.String() != want {
			t.Fatalf("cut at %d: got %q", cut, out.String())
		}
	}
}

func TestASecretGoesBackOnlyWhereItCameFrom(t *testing.T) {
	files := map[string]string{".env": "API_KEY=" + key + "\nPASS=abc\n", ".env.prod": "API_KEY=other-" + key[:9] + "\n", "main.go": pem + token}
	v := viewOf(t, files)
	for name, content := range files {
		masked := v.Mask(content)
		if got, err := v.Restore([]byte(content), masked); got != content || masked == content || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
		for other, otherContent := range files {
			if _, err := v.Restore([]byte(otherContent), masked); other != name && err == nil {
				t.Errorf("a secret of %s went into %s", name, other)
			}
		}
	}
	if got, err := v.Restore(nil, "Such as [secret:NAME]."); got != "Such as [secret:NAME]." || err != nil {
		t.Errorf("a text about placeholders: got %q, %v", got, err)
	}
}

func BenchmarkMask(b *testing.B) {
	v := viewOf(b, map[string]string{".env": "API_KEY=" + key + "\nDB_PASSWORD=s3cr3t-pw\nOTHER_TOKEN=" + token})
	source, _ := os.ReadFile("values.go")
	text := string(source)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		v.Mask(text)
	}
}

func TestAStreamMasksWhatItsCommandHasJustSaved(t *testing.T) {
	for _, name := range []string{".env", ".deep/.env.local"} {
		v := viewOf(t, map[string]string{".env": "PORT=3000", ".deep/readme": ""})
		path := filepath.Join(v.root, name)
		var out strings.Builder
		stream := v.For(v.root, v.root, []string{path}).Stream(&out)
		if err := os.WriteFile(path, []byte("API_KEY="+key), 0o600); err != nil {
			t.Fatal(err)
		}
		_, _ = stream.Write([]byte(key + "\n"))
		if out.String() != "[secret:API_KEY]\n" {
			t.Errorf("%s: got %q", name, out.String())
		}
	}
}

type countingWriter struct{ writes, bytes int }

func (w *countingWriter) Write(data []byte) (int, error) {
	w.writes++
	w.bytes += len(data)
	return len(data), nil
}

func TestAFloodIsMaskedInBatches(t *testing.T) {
	const lines = 200_000
	line := []byte("one more line of output\n")
	var out countingWriter
	stream := viewOf(t, map[string]string{".env": "API_KEY=" + key}).Stream(&out)
	started := time.Now()
	for range lines {
		_, _ = stream.Write(line)
	}
	stream.Flush()
	most := 3 + out.bytes/maxBatch + 2*int(time.Since(started)/batchTime)
	if out.bytes != lines*len(line) || out.writes > most {
		t.Errorf("%d bytes came in %d passes, want %d in at most %d", out.bytes, out.writes, lines*len(line), most)
	}
}

func TestASecretOfSeveralLinesIsMaskedLineByLine(t *testing.T) {
	const second = "7Qw2Ee9Rt4Yy6U"
	content := "CERT=\"" + key + "\n" + second + "\"\n"
	v := viewOf(t, map[string]string{".env": content})
	read := v.Mask("1\tCERT=\"" + key + "\n2\t" + second + "\"\n")
	if strings.Contains(read, key) || strings.Contains(read, second) {
		t.Fatalf("got %q", read)
	}
	written := strings.NewReplacer("1\t", "", "2\t", "").Replace(read)
	if restored, err := v.Restore([]byte(content), written); restored != content {
		t.Errorf("got %q, %v", restored, err)
	}
}

func TestADeniedFilesRandomValuesAreSecret(t *testing.T) {
	const ordinary = "host: db\ncommit: 38c408b5e1d24f0a9b7c6d5e4f3a2b1c0d9e8f7a\n"
	v := viewOf(t, map[string]string{"private.yml": ordinary + "mailer: " + key + key + "\n"})
	v.LearnDenied([]string{filepath.Join(v.root, "private.yml")})
	if got := v.Mask(ordinary + key + key); got != ordinary+"[secret:mailer]" {
		t.Errorf("got %q", got)
	}
}

func TestColoursInsideAValueDoNotHideIt(t *testing.T) {
	v := viewOf(t, map[string]string{".env": "API_KEY=" + key + "\nDB_PASSWORD=postgres\n"})
	const on, off = "\x1b[01;31m\x1b[K", "\x1b[m\x1b[K"
	for text, want := range map[string]string{
		"API_KEY=" + key[:3] + on + key[3:6] + off + key[6:] + "\n": "API_KEY=[secret:API_KEY]\n",
		on + key + off + " and " + key[:9] + "\x1b(B" + key[9:]:     on + "[secret:API_KEY]" + off + " and [secret:API_KEY]",
		"DB_" + on + "PASSWORD" + off + "=postgres":                 "DB_" + on + "PASSWORD" + off + "=[secret:DB_PASSWORD]",
		on + token[:3] + off + token[3:]:                            on + distinct("token", token),
		on + "no secret" + off + "\x1b[":                            on + "no secret" + off + "\x1b[",
	} {
		if got := v.Mask(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := v.Mask(strings.ReplaceAll(pem, "KEY", on+"KEY"+off)); strings.Contains(got, "MC4CAQ") {
		t.Errorf("got %q", got)
	}
}
