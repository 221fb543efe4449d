package discover

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

const (
	defaultResults = 5
	// maxQueryBytes bounds the work, which is every word against every tool.
	maxQueryBytes = 4096
)

type searchInput struct {
	Query      string `json:"query" desc:"Keywords; +word must be in the name; or select:A,B for exact names"`
	MaxResults int    `json:"max_results,omitempty" min:"1" max:"50" desc:"Default 5"`
}

// SearchResponse is what hooks, and an agent that loads the tools found, get from ToolSearch.
type SearchResponse struct {
	Matches  []string `json:"matches"`
	Query    string   `json:"query"`
	Deferred int      `json:"total_deferred_tools"`
}

func toolSearch() *tool.Tool {
	return tool.New(tool.Spec{
		Name: "ToolSearch", Discovery: tool.FindsTools, Family: family, ReadOnly: true,
		Description: "Find tools by what they do, including those not in your list, and get their full schemas. Call an MCP server's unlisted tool through mcp.",
	}, func(_ context.Context, call *tool.Call, in searchInput) (*tool.Plan, error) {
		if len(in.Query) > maxQueryBytes {
			return nil, fmt.Errorf("the query is longer than the limit of %d bytes; give a few keywords", maxQueryBytes)
		}
		return &tool.Plan{Run: func(ctx context.Context) (*tool.Result, error) {
			tools := call.Invoker.Tools(ctx)
			found := Search(tools, in.Query, cmp.Or(in.MaxResults, defaultResults))
			response := SearchResponse{Matches: []string{}, Query: in.Query}
			var text strings.Builder
			for _, t := range found {
				response.Matches = append(response.Matches, t.Name)
				fmt.Fprintf(&text, "## %s\n%s\nInput schema: %s\n\n", t.Name, t.Description, t.InputSchema())
			}
			for _, t := range tools {
				if t.Deferred {
					response.Deferred++
				}
			}
			result := tool.Text(cmp.Or(strings.TrimSpace(text.String()), "No tool matches. Try other words, or a server's name."))
			result.Response = tool.Respond(func() SearchResponse { return response })
			return result, nil
		}}, nil
	})
}

// Search ranks tools for a query by BM25F: words count most in a name, and least among the parameters.
func Search(tools []*tool.Tool, query string, limit int) []*tool.Tool {
	if names, ok := strings.CutPrefix(strings.TrimSpace(query), "select:"); ok {
		return selectTools(tools, names)
	}
	var required []string
	for _, word := range strings.Fields(strings.ToLower(query)) {
		if word, ok := strings.CutPrefix(word, "+"); ok {
			required = append(required, word)
		}
	}
	documents := make([]document, len(tools))
	for i, t := range tools {
		documents[i] = newDocument(t)
	}
	score(documents, terms(query))
	for i, d := range documents {
		name := strings.ToLower(d.tool.Name)
		lacksRequired := slices.ContainsFunc(required, func(word string) bool { return !strings.Contains(name, word) })
		switch {
		case strings.EqualFold(strings.TrimSpace(query), name):
			documents[i].score = math.Inf(1)
		case lacksRequired:
			documents[i].score = 0
		case required != nil:
			documents[i].score++
		}
	}
	slices.SortStableFunc(documents, func(a, b document) int { return cmp.Compare(b.score, a.score) })
	var found []*tool.Tool
	for _, d := range documents[:min(limit, len(documents))] {
		if d.score > 0 {
			found = append(found, d.tool)
		}
	}
	return found
}

func selectTools(tools []*tool.Tool, names string) (found []*tool.Tool) {
	for name := range strings.SplitSeq(names, ",") {
		name = strings.TrimSpace(name)
		if at := slices.IndexFunc(tools, func(t *tool.Tool) bool { return strings.EqualFold(t.Name, name) || t.HookName() == name }); at >= 0 {
			found = append(found, tools[at])
		}
	}
	return found
}

// document is a tool's terms, each with its weight.
type document struct {
	tool    *tool.Tool
	weights map[string]float64
	score   float64
}

func newDocument(t *tool.Tool) document {
	d := document{tool: t, weights: map[string]float64{}}
	// typical is the length at which a field's words have their plain weight.
	add := func(text string, weight, typical float64) {
		words := terms(text)
		for _, word := range words {
			d.weights[word] += weight / (0.5 + 0.5*float64(len(words))/typical)
		}
	}
	name := t.Name
	if up := t.Upstream; up != nil {
		name = up.Name + " " + rawjson.Text(up.Definition, "title")
		add(up.Server, 2, 1)
	}
	var parameters strings.Builder
	for key, schema := range rawjson.Members(rawjson.Get(t.Definition(), "inputSchema", "properties")) {
		fmt.Fprintf(&parameters, "%s %s %s ", key, rawjson.Text(schema, "description"), rawjson.Get(schema, "enum"))
	}
	add(name, 3, 3)
	add(t.Description, 1.2, 20)
	add(parameters.String(), 0.4, 30)
	return d
}

func score(documents []document, query []string) {
	const saturation = 1.4
	slices.Sort(query)
	for _, term := range slices.Compact(query) {
		documentsWithTerm := 0.0
		for _, d := range documents {
			if d.weights[term] > 0 {
				documentsWithTerm++
			}
		}
		idf := math.Log(1 + (float64(len(documents))-documentsWithTerm+0.5)/(documentsWithTerm+0.5))
		for i, d := range documents {
			documents[i].score += idf * d.weights[term] / (d.weights[term] + saturation)
		}
	}
}

// terms splits text into stems, at camelCase humps too, and drops stop words.
func terms(text string) (stems []string) {
	var spaced strings.Builder
	previous := ' '
	for _, r := range text {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	const stopWords = " a an and are as at be by can do for from how i in is it me my of on or that the this to use what which with "
	for _, word := range strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if !strings.Contains(stopWords, " "+word+" ") {
			stems = append(stems, stem(word))
		}
	}
	return stems
}

// stem strips the commonest English endings, so that "creates", "creating" and "create" meet.
func stem(word string) string {
	const shortest = 3
	for _, endings := range [][]string{{"ies", "s"}, {"ing", "ion", "ed", "e", "y"}} {
		for _, ending := range endings {
			if root, ok := strings.CutSuffix(word, ending); ok && len(root) >= shortest && !strings.HasSuffix(word, "ss") {
				word = root
				break
			}
		}
	}
	return word
}
