package undo

import (
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
)

// An SQLite database can be three files. Its newest rows are in a log beside it, and programs share an index of that log.
// A log that is played onto another version of the database corrupts it.
const (
	logSuffix      = "-wal"
	logIndexSuffix = "-shm"
)

// databaseOf returns the path of the database whose log or log's index is at path, or else path.
func databaseOf(path string) string {
	for _, suffix := range []string{logSuffix, logIndexSuffix} {
		if database, ok := strings.CutSuffix(path, suffix); ok {
			return database
		}
	}
	return path
}

// withLogs adds to paths the logs and indexes that steps changed beside them.
func withLogs(paths []string, steps []undoing) []string {
	for _, u := range steps {
		path := string(u.Path)
		if slices.Contains(paths, databaseOf(path)) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// filledLogs holds the databases in whose logs a change has left rows. Their own files are kept even if they are as they were:
// the rows will be moved there, and the old log fits only the old file.
type filledLogs map[string]bool

// note takes a step that has its outcome. A log's comes after its database's, so they are noted last first.
func (f filledLogs) note(s *step) {
	database, isLog := strings.CutSuffix(string(s.Path), logSuffix)
	if isLog && s.after != nil && s.after.Kind == regular && s.after.Size > 0 {
		f[database] = true
	}
}

// checkDatabases comes after all steps have been tried. It finds the logs that the plan would leave beside the wrong database.
func (p *Plan) checkDatabases() {
	written, _ := p.Writes()
	for _, path := range written {
		database := databaseOf(path)
		log, _ := fspath.Lstat(database + logSuffix)
		if !log.Exists || !log.Mode.IsRegular() {
			continue
		}
		if hasWriter(database + logSuffix) {
			p.inUse = append(p.inUse, database)
			continue
		}
		// A program that was killed has left its log.
		now, _ := fspath.Lstat(database)
		isNewer := now.Exists && log.Size > 0 && log.Modified >= now.Modified
		if path == database && isNewer && !slices.Contains(written, database+logSuffix) {
			p.conflict(database + logSuffix)
			p.take(undoing{step: &step{Path: Name(database + logSuffix)}})
		}
	}
}
