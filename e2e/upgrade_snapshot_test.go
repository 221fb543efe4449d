//go:build linux

package e2e

import (
	"crypto/sha256"
	"database/sql"
	encoding "encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

const databaseFile = "~/.local/state/toolgate/toolgate.db"

// snapshot is all that a release left in a home folder and a project.
type snapshot struct {
	Taken time.Time `json:"taken"`
	// Facts are the ids and secrets that the release printed.
	Facts map[string]string `json:"facts"`
	// Files holds each file's text, by its path below the world's root.
	Files map[string]string `json:"files"`
	// Database is the SQL that makes the database again.
	Database []string `json:"database"`
}

// site is what stored state knows of the machine that it is on.
type site struct {
	// root holds the home folder and the project.
	root              string
	toolgate, fixture string
	upstream          string
}

// nowhere is the site of the snapshots in testdata.
var nowhere = site{root: "/snapshot", toolgate: "/programs/toolgate", fixture: "/programs/fixture", upstream: "http://upstream.invalid"}

func (w *world) site(upstream string) site {
	fixture, _ := os.Executable()
	return site{root: filepath.Dir(w.dir), toolgate: w.program, fixture: fixture, upstream: upstream}
}

// digestsOf lists the names that releases derive from a site. It spells out each formula, and
// calls none of the product's code, so that a change to one shows as state that is not found.
func (s site) digestsOf() []string {
	project, url := s.root+"/project", s.upstream+"/mcp"
	servers := s.root + "/home/.config/toolgate/mcp.json"
	return []string{
		digestOfText(project),                   // trust, and init's record
		digestOfParts("tester", project)[:16],   // transcripts
		digestOfParts(servers, "up")[:32],       // pins
		digestOfParts(servers, "changing")[:32], // pins
		digestOfParts("up", url)[:32],           // a login
		digestOfParts("up", `{"type":"http","cwd":"`+project+`","url":"`+url+`"}`)[:32], // an upstream's list
	}
}

func digestOfText(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

func digestOfParts(parts ...string) string {
	var text []byte
	for _, part := range parts {
		text = append(encoding.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// relocate makes the snapshot as it would be had the release run at another site.
func (s *snapshot) relocate(from, to site) {
	pairs := []string{from.root, to.root, from.toolgate, to.toolgate, from.fixture, to.fixture, from.upstream, to.upstream}
	for i, digest := range from.digestsOf() {
		pairs = append(pairs, digest, to.digestsOf()[i])
	}
	// init knows a client's file by digests of its path and of its text.
	moved := strings.NewReplacer(pairs...)
	for name, text := range s.Files {
		pairs = append(pairs, digestOfText(from.root+"/"+name), digestOfText(to.root+"/"+name))
		pairs = append(pairs, digestOfText(text), digestOfText(moved.Replace(text)))
	}
	replace := strings.NewReplacer(pairs...).Replace
	s.rewrite(replace, replace)
}

// rewrite changes the files' texts with one function, and their names and the database with the other.
func (s *snapshot) rewrite(inText, inNamesAndRows func(string) string) {
	files := map[string]string{}
	for name, text := range s.Files {
		files[inNamesAndRows(name)] = inText(text)
	}
	s.Files = files
	for i, statement := range s.Database {
		s.Database[i] = inNamesAndRows(statement)
	}
}

// bringForward moves each time in the snapshot as if it had been taken now, so that nothing in it has expired.
func (s *snapshot) bringForward() {
	shift := time.Since(s.Taken).Truncate(time.Second)
	const layout = "2006-01-02T15:04:05"
	shiftDates := func(text string) string {
		return regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`).ReplaceAllStringFunc(text, func(date string) string {
			written, _ := time.Parse(layout, date)
			if !s.couldHold(written) {
				return date
			}
			return written.Add(shift).Format(layout)
		})
	}
	shiftCount := func(digits string) string {
		count, _ := strconv.ParseInt(digits, 10, 64)
		for _, unit := range []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond} {
			if s.couldHold(time.Unix(count/int64(time.Second/unit), 0)) {
				return fmt.Sprintf("%0*d", len(digits), count+int64(shift/unit))
			}
		}
		return digits
	}
	s.rewrite(shiftDates, func(text string) string {
		return regexp.MustCompile(`\b\d{10,20}\b`).ReplaceAllStringFunc(shiftDates(text), shiftCount)
	})
}

// couldHold tells a time that the release wrote from a number that only looks like one.
func (s *snapshot) couldHold(moment time.Time) bool {
	return moment.After(s.Taken.AddDate(0, 0, -1)) && moment.Before(s.Taken.AddDate(2, 0, 0))
}

// takeSnapshot reads the world's files, less the locks and the database.
func (w *world) takeSnapshot(facts map[string]string) *snapshot {
	s := &snapshot{Taken: time.Now().UTC().Truncate(time.Second), Facts: facts, Files: map[string]string{}}
	root := os.DirFS(filepath.Dir(w.dir))
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, "lock") || strings.Contains(name, "toolgate.db") {
			return err
		}
		text, err := fs.ReadFile(root, name)
		s.Files[name] = string(text)
		return err
	})
	succeeds(w.t, err)
	return s
}

func (w *world) openSQLite() *sql.DB {
	database, err := sql.Open("sqlite", w.path(databaseFile))
	succeeds(w.t, err)
	w.t.Cleanup(func() { database.Close() })
	return database
}

// dumpSQLite returns the statements that make the database's tables, indexes and rows.
func (w *world) dumpSQLite() []string {
	database := w.openSQLite()
	column := func(query string) (values []string) {
		rows, err := database.Query(query)
		succeeds(w.t, err)
		defer rows.Close()
		for rows.Next() {
			var value string
			succeeds(w.t, rows.Scan(&value))
			values = append(values, value)
		}
		succeeds(w.t, rows.Err())
		return values
	}
	const own = " FROM sqlite_schema WHERE name NOT LIKE 'sqlite_%'"
	dump := column("SELECT sql" + own)
	for _, table := range column("SELECT name" + own + " AND type = 'table'") {
		quoted := column("SELECT 'quote(' || name || ')' FROM pragma_table_info('" + table + "')")
		for _, row := range column("SELECT " + strings.Join(quoted, " || ', ' || ") + " FROM " + table) {
			dump = append(dump, "INSERT INTO "+table+" VALUES ("+row+")")
		}
	}
	return dump
}

// dump returns pg_dump's statements.
func (p *postgres) dump() (statements []string) {
	output, err := p.command(installed(p.t, "pg_dump", postgresPrograms), "--inserts", "--no-owner", p.url).Output()
	succeeds(p.t, err)
	notSQL := regexp.MustCompile(`(?m)^(--|\\|SET |SELECT pg_catalog.set_config).*\n`)
	for statement := range strings.SplitSeq(notSQL.ReplaceAllString(string(output), ""), ";\n") {
		statement = strings.TrimSpace(statement)
		if statement != "" {
			statements = append(statements, statement)
		}
	}
	return statements
}

// restore lays out the snapshot in a file as if its release had just run in this world. database is nil for SQLite.
func (w *world) restore(file, upstream string, database *sql.DB) *snapshot {
	s := readSnapshot(w.t, file)
	s.bringForward()
	s.relocate(nowhere, w.site(upstream))
	for name, text := range s.Files {
		path := filepath.Join(filepath.Dir(w.dir), name)
		succeeds(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
		succeeds(w.t, os.WriteFile(path, []byte(text), 0o600))
	}
	if database == nil {
		database = w.openSQLite()
		defer database.Close()
	}
	_, err := database.Exec("BEGIN;\n" + strings.Join(s.Database, ";\n") + ";\nCOMMIT")
	succeeds(w.t, err)
	return s
}

func readSnapshot(t *testing.T, file string) *snapshot {
	data, err := os.ReadFile(file)
	succeeds(t, err)
	s := &snapshot{}
	succeeds(t, json.Unmarshal(data, s))
	return s
}

// save writes the snapshot with nothing in it of the machine that it was taken on.
func (s *snapshot) save(t *testing.T, file string, taken site) {
	s.relocate(taken, nowhere)
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	succeeds(t, encoder.Encode(s))
	lacks(t, text.String(), t.Name(), os.TempDir()+"/", filepath.Dir(taken.toolgate)+"/")
	succeeds(t, os.MkdirAll(filepath.Dir(file), 0o755))
	succeeds(t, os.WriteFile(file, []byte(text.String()), 0o644))
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
