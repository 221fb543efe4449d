package upstream

import (
	"github.com/toolgate/toolgate/internal/wire"
)

// A server may repeat a credential that it was given, as in an error about a bad key. Whatever comes from it is therefore
// masked where it enters, and before any cut that could leave half a secret: messages, stderr and HTTP error bodies.

func (s *server) maskMessage(m *wire.Message) {
	m.Params = s.masker.JSON(m.Params)
	m.Result = s.masker.JSON(m.Result)
	m.Error = s.masker.JSON(m.Error)
}

// maskError is for a failure that came in no message, such as a redirect that names its address.
func (s *server) maskError(err error) error {
	if err == nil {
		return nil
	}
	if masked := s.masker.Text(err.Error()); masked != err.Error() {
		return &maskedError{text: masked, cause: err}
	}
	return err
}

// maskedError has a masked text, and keeps its cause for errors.Is.
type maskedError struct {
	text  string
	cause error
}

func (e *maskedError) Error() string { return e.text }

func (e *maskedError) Unwrap() error { return e.cause }
