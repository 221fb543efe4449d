package relay

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/termtext"
)

// This file says no in git's own protocol; see gitprotocol-pack(5). After a failure of the transport, git reports "Everything up-to-date".

const (
	endOfList = "0000"
	// maxBandData is the most that one packet of a side band holds.
	maxBandData = 65515
)

func packet(text string) string { return fmt.Sprintf("%04x%s", len(text)+4, text) }

// rejection is a push's refusal, with the report that tells git of it ref by ref.
type rejection struct {
	error
	report string
}

// reject returns a [rejection], or why itself if the push wants no report.
func (r pushRequest) reject(why error) error {
	if !r.wants(reportStatus) && !r.wants(reportStatusV2) {
		return why
	}
	var report strings.Builder
	report.WriteString(packet("unpack ok\n"))
	for _, u := range r.updates {
		report.WriteString(packet(fmt.Sprintf("ng %s %v\n", u.Ref, why)))
	}
	report.WriteString(endOfList)
	if !r.wants(sideBand) {
		return &rejection{why, report.String()}
	}
	var banded strings.Builder
	for part := range slices.Chunk([]byte(report.String()), maxBandData) {
		banded.WriteString(packet("\x01" + string(part)))
	}
	return &rejection{why, banded.String() + endOfList}
}

// overHTTP answers once git has sent its objects, since it would take an earlier answer for a broken connection.
func (r *rejection) overHTTP(w http.ResponseWriter, objects io.Reader) {
	_, _ = io.Copy(io.Discard, objects) // git reports its own failure to send
	w.Header().Set("Content-Type", "application/x-"+receivePack+"-result")
	fmt.Fprint(w, r.report)
}

// overSSH answers at once, since a push that only deletes sends no objects and no end, and then waits for git to finish.
func (r *rejection) overSSH(e *exchange) error {
	drained := make(chan error, 1)
	go func() {
		_, err := io.Copy(io.Discard, e.input)
		drained <- err
	}()
	fmt.Fprint(e.stdout(), r.report)
	return <-drained
}

// refuseAdvertisement answers git's first request of a service with an error, which it prints in place of an HTTP status.
func refuseAdvertisement(w http.ResponseWriter, service string, why error) {
	w.Header().Set("Content-Type", "application/x-"+service+"-advertisement")
	fmt.Fprint(w, packet("ERR "+termtext.Line(why.Error(), 900)))
}
