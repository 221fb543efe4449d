package tool

import (
	"context"
	"strings"
	"testing"
)

func TestInputIsValidatedAndDecoded(t *testing.T) {
	type input struct {
		Count int      `json:"count" min:"1" max:"5000"`
		Skip  int      `json:"skip,omitempty"`
		Color string   `json:"color,omitempty" enum:"red,blue"`
		Tags  []string `json:"tags,omitempty" max:"2"`
	}
	counter := New(Spec{}, func(_ context.Context, _ *Call, in input) (*Plan, error) {
		return &Plan{Preview: func() string { return string(JSON(in)) }}, nil
	})
	for given, want := range map[string]string{
		`{"count": 3, "color": null}`:           `{"count":3}`,
		`{"count": 3.0, "tags": ["a"]}`:         `{"count":3,"tags":["a"]}`,
		`{"count": 2e3}`:                        `{"count":2000}`,
		`{"count": 3.5}`:                        "count must be of type integer, not number",
		`{"count": "3"}`:                        "count must be of type integer, not string",
		`{"count": 0}`:                          "count must be at least 1",
		`{"count": 1, "skip": 1e400}`:           "skip is out of range",
		`{"Count": 3}`:                          `unknown parameter "Count"`,
		`{}`:                                    "count is required",
		`{"count": 1, "color": "green"}`:        "color must be one of red, blue",
		`{"count": 1, "tags": [1]}`:             "tags[0] must be of type string",
		`{"count": 1, "tags": ["a", "b", "c"]}`: "the length of tags must be at most 2",
	} {
		var plan *Plan
		err := counter.Schema.Validate([]byte(given))
		if err == nil {
			plan, err = counter.Prepare(t.Context(), &Call{Input: []byte(given)})
		}
		switch {
		case err != nil && !strings.HasPrefix(err.Error(), want):
			t.Errorf("%s: got the error %q, want %s", given, err, want)
		case err == nil && plan.Preview() != want:
			t.Errorf("%s: got %s, want %s", given, plan.Preview(), want)
		}
	}
}
