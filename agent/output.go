package agent

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/tool"
)

const (
	outputTool     = "StructuredOutput"
	maxOutputTries = 5
)

// Output is a JSON Schema that a run's answer must fit. The model gives that answer as the input of a tool.
type Output struct {
	schema         json.RawMessage
	resolved       *jsonschema.Resolved
	answer         json.RawMessage
	invalidAnswers int
}

// NewOutput checks a schema, which must describe an object.
func NewOutput(schema []byte) (*Output, error) {
	var parsed jsonschema.Schema
	if err := json.Unmarshal(schema, &parsed); err != nil {
		return nil, fmt.Errorf("it is not a JSON Schema: %w", err)
	}
	if parsed.Type != "object" {
		return nil, errors.New(`it must have "type": "object" at the top; put any other value in a property`)
	}
	resolved, err := parsed.Resolve(nil)
	return &Output{schema: schema, resolved: resolved}, err
}

func (o *Output) definition() model.Tool {
	return model.Tool{Name: outputTool, Description: "Give your final answer. Call it once, when the work is done.", Schema: o.schema}
}

func (o *Output) receive(input json.RawMessage) *tool.Result {
	var value any
	err := json.Unmarshal(input, &value)
	if err == nil {
		err = o.resolved.Validate(value)
	}
	if err != nil {
		o.invalidAnswers++
		return tool.Failure("The answer does not fit the schema: " + err.Error())
	}
	o.answer = input
	return tool.Text("Accepted.")
}

// take returns the answer, if one has come since the last take.
func (o *Output) take() (answer json.RawMessage, err error) {
	if o == nil {
		return nil, nil
	}
	answer = o.answer
	o.answer = nil
	if answer == nil && o.invalidAnswers >= maxOutputTries {
		return nil, ErrNoOutput
	}
	return answer, nil
}
