package config

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

func TestAnEditKeepsTheFilesEncodingAndMode(t *testing.T) {
	for _, saved := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		places := Places{ConfigDir: t.TempDir(), StateDir: t.TempDir()}
		path := places.ServerFile(ScopeUser)
		before, _ := saved.NewEncoder().String("{ // é\r\n\"mcpServers\": {\"old\": {}}}\r\n")
		want, _ := saved.NewEncoder().String("{ // é\r\n\"mcpServers\": {}}\r\n")
		if os.WriteFile(path, []byte(before), 0o600) != nil || os.Chmod(path, 0o666) != nil {
			t.Fatal("cannot write", path)
		}
		if err := RemoveServer(places, ScopeUser, "old"); err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%v: got %q", saved, got)
		}
		info, _ := os.Stat(path)
		if all, _ := os.ReadDir(places.ConfigDir); len(all) != 1 || info.Mode() != 0o666 {
			t.Errorf("the mode is %v, and the folder holds %v", info.Mode(), all)
		}
	}
}

func TestAWriteClearsAwayWhatAKilledOneLeft(t *testing.T) {
	places := Places{ConfigDir: t.TempDir(), StateDir: t.TempDir()}
	if err := os.WriteFile(filepath.Join(places.ConfigDir, ".toolgate-edit.tmp"), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := WriteFile(places, places.ServerFile(ScopeUser), []byte("{}")); err != nil {
		t.Fatal(err)
	}
	if all, _ := os.ReadDir(places.ConfigDir); len(all) != 1 {
		t.Errorf("the folder holds %v", all)
	}
}

func TestAWriteLeavesAReaderTheOldText(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be replaced")
	}
	places := Places{ConfigDir: t.TempDir(), StateDir: t.TempDir()}
	path := places.ServerFile(ScopeUser)
	if err := WriteFile(places, path, []byte("old")); err != nil {
		t.Fatal(err)
	}
	reader, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if err := WriteFile(places, path, []byte("new")); err != nil {
		t.Fatal(err)
	}
	seen, _ := io.ReadAll(reader)
	info, _ := os.Stat(path)
	if string(seen) != "old" || info.Mode() != 0o600 {
		t.Errorf("the reader saw %q, and the new file has mode %v", seen, info.Mode())
	}
}

func TestAnEditNeverMakesAFileTooLargeToRead(t *testing.T) {
	places := Places{ConfigDir: t.TempDir(), StateDir: t.TempDir()}
	err := AddServer(places, ScopeUser, "s", Server{Command: strings.Repeat("s", MaxFileBytes)})
	if err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Error(err)
	}
}

func TestEachOwnFileIsIgnored(t *testing.T) {
	for text, added := range map[string]string{
		"cache":                            "\n/settings.local.json\n/mcp.json\n",
		"settings.local.json\r\n":          "/mcp.json\r\n",
		"/settings.local.json\n!/mcp.json": "",
	} {
		if got := string(IgnoreOwnFiles([]byte(text))); got != text+added {
			t.Errorf("%q became %q", text, got)
		}
	}
}
