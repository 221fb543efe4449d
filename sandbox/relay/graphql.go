package relay

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/toolgate/toolgate/internal/rawjson"
)

const maxGraphTokens = 100_000

// graphRequest is the body of a GraphQL request.
type graphRequest struct {
	text      string
	document  *ast.QueryDocument
	variables json.RawMessage
}

// parseGraph returns nil for a body that the server might read otherwise.
func parseGraph(body []byte) *graphRequest {
	var fields map[string]json.RawMessage
	r := &graphRequest{}
	if json.Unmarshal(body, &fields) != nil || json.Unmarshal(fields["query"], &r.text) != nil {
		return nil
	}
	if _, isRepeated := rawjson.Repeated(body); isRepeated {
		return nil
	}
	var err error
	r.document, err = parser.ParseQueryWithTokenLimit(&ast.Source{Input: r.text}, maxGraphTokens)
	if err != nil {
		return nil
	}
	r.variables = fields["variables"]
	return r
}

// graphReads is restReads for GraphQL. It goes by the fields at the top of each query.
func graphReads(body []byte) (repositories []string, isRead bool) {
	r := parseGraph(body)
	if r == nil || len(r.document.Operations) == 0 {
		return nil, false
	}
	for _, operation := range r.document.Operations {
		if operation.Operation != ast.Query {
			return nil, false
		}
		for _, selection := range operation.SelectionSet {
			repositories = append(repositories, r.reads(selection)...)
		}
	}
	return repositories, true
}

func (r *graphRequest) reads(selection ast.Selection) []string {
	field, isField := selection.(*ast.Field)
	switch {
	case !isField:
	case field.Name == "repository":
		return []string{r.argument(field, "owner") + "/" + r.argument(field, "name")}
	case field.Name == "search":
		return searched(r.argument(field, "query"))
	// gh goes on from what it has read by the ids of nodes, and asks what the server can do.
	case slices.Contains([]string{"node", "nodes", "rateLimit", "__type", "__schema"}, field.Name), field.Name == "viewer" && isFlat(field):
		return []string{""}
	}
	return []string{anyRepository}
}

// isFlat reports whether only plain values are selected of a field.
func isFlat(field *ast.Field) bool {
	return !slices.ContainsFunc(field.SelectionSet, func(selection ast.Selection) bool {
		inner, isField := selection.(*ast.Field)
		return !isField || inner.SelectionSet != nil
	})
}

// argument returns one that is text, or "".
func (r *graphRequest) argument(field *ast.Field, name string) (text string) {
	argument := field.Arguments.ForName(name)
	if argument == nil {
		return ""
	}
	if argument.Value.Kind != ast.Variable {
		return argument.Value.Raw
	}
	var variables map[string]json.RawMessage
	_ = json.Unmarshal(r.variables, &variables)
	_ = json.Unmarshal(variables[argument.Value.Raw], &text)
	return text
}

// describeMutation names what a request does, and then shows its variables and its text. It is "" if that cannot be parsed.
func describeMutation(body []byte) string {
	r := parseGraph(body)
	if r == nil {
		return ""
	}
	var names []string
	for _, operation := range r.document.Operations {
		for _, selection := range operation.SelectionSet {
			if field, ok := selection.(*ast.Field); ok {
				names = append(names, field.Name)
			}
		}
	}
	return strings.Join(names, ", ") + "\n" + describeJSON(r.variables, "") + "\n\n" + strings.Join(strings.Fields(r.text), " ")
}
