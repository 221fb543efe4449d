package console

import (
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

// exportCalls sends all that a search finds, oldest first, as CSV or as the log's own JSON lines.
func (c *console) exportCalls(v *visit) error {
	format := cmp.Or(v.field("format"), "csv")
	if format != "csv" && format != "jsonl" {
		return errors.New("the format must be csv or jsonl")
	}
	filter, err := c.callFilter(v)
	if err != nil {
		return err
	}
	records, err := c.Audit.Query(v.ctx, filter, 0)
	if err != nil {
		return err
	}
	calls, err := c.withStatus(v, records)
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Disposition", `attachment; filename="toolgate-calls.`+format+`"`)
	// From here on, writing fails only if the browser has gone.
	if format == "csv" {
		v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		_ = writeCSV(v.w, calls)
		return nil
	}
	v.w.Header().Set("Content-Type", "application/jsonl")
	for _, record := range records {
		_, _ = v.w.Write(append(tool.JSON(record), '\n'))
	}
	return nil
}

func writeCSV(w io.Writer, calls []call) error {
	const byteOrderMark = "\ufeff" // without it, Excel does not read UTF-8
	if _, err := io.WriteString(w, byteOrderMark); err != nil {
		return err
	}
	rows := [][]string{{"time", "user", "client", "conversation", "workspace", "tool", "call", "status", "decision", "rule", "reason", "answer", "answered_by", "error", "duration_ms", "input"}}
	for _, c := range calls {
		answer, by := c.Answer, c.AnsweredBy
		if c.Answered != nil {
			answer, by = string(c.Answered.Verdict), c.Answered.AnsweredBy
		}
		row := []string{
			c.Time.UTC().Format(time.RFC3339), c.Account, c.Client, c.TopConversation(), c.Workspace, c.Tool, c.Line(), c.Status,
			c.Decision, c.Rule, c.Reason, answer, by, c.Error, strconv.FormatFloat(c.DurationMS, 'f', 3, 64), string(c.Input),
		}
		for i, cell := range row {
			row[i] = asText(cell)
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// formulaStart finds where a spreadsheet would see a formula begin: in a cell, or after a separator that some locales split at.
var formulaStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|[;\t\n])([\s"]*[=+\-@])`) })

// asText keeps a spreadsheet from running a cell, and a terminal from obeying it.
func asText(cell string) string { return formulaStart().ReplaceAllString(termtext.Safe(cell), "$1'$2") }
