package audit

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/secret"
	"github.com/toolgate/toolgate/internal/termtext"
)

// The line of a running call has room for its outcome, but not for the cause of a failure. That goes to a file beside the log.
const (
	errorsName    = "errors.jsonl"
	oldErrorsName = "errors.old.jsonl"
	maxErrorsSize = 1 << 20
	maxErrorWidth = 300
)

func (r *Record) maskedError(masker *secret.Masker) string {
	return termtext.Line(masker.Text(clip(r.Error)), maxErrorWidth)
}

// appendError needs l.mu.
func (l *Log) appendError(record *Record) error {
	path := filepath.Join(l.dir, errorsName)
	if info, err := os.Stat(path); err == nil && info.Size() > maxErrorsSize {
		_ = os.Rename(path, filepath.Join(l.dir, oldErrorsName)) // a long file is better than a lost line
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	line := rawjson.Object{}.Add("v", strconv.AppendInt(nil, Version, 10)).AddText("id", record.errorKey()).AddText("error", record.maskedError(l.masker))
	_, err = file.Write(append(line.Bytes(), '\n'))
	return errors.Join(err, file.Close())
}

// errorKey has the time too, since a model chooses the ids of its calls.
func (r *Record) errorKey() string { return r.ID + "@" + strconv.FormatInt(r.Time.UnixMicro(), 10) }

// fillInErrors gives failed calls their causes, as far as those are still kept.
func fillInErrors(ctx context.Context, dir string, records []*Record) error {
	wanted := map[string]*Record{}
	for _, record := range records {
		if record.Outcome == Failed && record.Error == "" {
			wanted[record.errorKey()] = record
		}
	}
	for _, name := range []string{errorsName, oldErrorsName} {
		if len(wanted) == 0 {
			break
		}
		err := linesBackward(ctx, filepath.Join(dir, name), time.Time{}, func(text []byte) (more bool, err error) {
			var cause struct{ ID, Error string }
			if json.Unmarshal(text, &cause) == nil && wanted[cause.ID] != nil {
				wanted[cause.ID].Error = cause.Error
				delete(wanted, cause.ID)
			}
			return len(wanted) > 0, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
