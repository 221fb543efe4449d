package discover

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const readResourceName = "ReadMcpResourceTool"

type listInput struct {
	Server string `json:"server,omitempty" desc:"Only this server's"`
}

func listResources(servers Servers) *tool.Tool {
	return tool.New(tool.Spec{
		Name: "ListMcpResourcesTool", Discovery: tool.ReadsResources, Family: family, ReadOnly: true, Deferred: true,
		Description: "List the resources and resource templates of the connected MCP servers, one a line.",
	}, func(_ context.Context, call *tool.Call, in listInput) (*tool.Plan, error) {
		return &tool.Plan{Run: func(ctx context.Context) (*tool.Result, error) {
			resources, err := servers(call.Conversation.Account).Resources(ctx, in.Server)
			if err != nil {
				return nil, err
			}
			var lines strings.Builder
			for _, r := range resources {
				details := strings.Join(strings.Fields(r.Name+" "+r.MIMEType+" "+r.Description), " ")
				fmt.Fprintf(&lines, "%s\t%s\t%s\n", r.Server, cmp.Or(r.URI, r.Template), termtext.Line(details, 200))
			}
			return tool.Text(cmp.Or(lines.String(), "No resources.")), nil
		}}, nil
	})
}

type readInput struct {
	Server string `json:"server"`
	URI    string `json:"uri"`
}

type resourceContent struct {
	URI      string  `json:"uri"`
	MIMEType string  `json:"mimeType"`
	Text     *string `json:"text"`
	Blob     []byte  `json:"blob"`
}

func readResource(servers Servers) *tool.Tool {
	return tool.New(tool.Spec{
		Name: readResourceName, Discovery: tool.ReadsResources, Family: family, ReadOnly: true, Deferred: true,
		Description: "Read one resource of a connected MCP server. Text is returned; binary content is saved to a file for Read.",
	}, func(_ context.Context, call *tool.Call, in readInput) (*tool.Plan, error) {
		return &tool.Plan{Effects: []effect.Effect{{Kind: effect.UseServer, Name: in.Server}}, Run: func(ctx context.Context) (*tool.Result, error) {
			raw, err := servers(call.Conversation.Account).ReadResource(ctx, in.Server, in.URI, call)
			if err != nil {
				return nil, err
			}
			var read struct {
				Contents []resourceContent `json:"contents"`
			}
			if err := json.Unmarshal(raw, &read); err != nil {
				return nil, fmt.Errorf("the server's answer is not a resource: %w", err)
			}
			texts := make([]string, len(read.Contents))
			for i, content := range read.Contents {
				texts[i], err = content.render(call.Conversation)
				if err != nil {
					return nil, err
				}
			}
			result := tool.Text(cmp.Or(strings.Join(texts, "\n\n"), "The resource is empty."))
			result.Response = func() json.RawMessage { return raw }
			return result, nil
		}}, nil
	})
}

func (c resourceContent) render(conversation *tool.Conversation) (string, error) {
	if c.Text != nil {
		return c.URI + ":\n" + *c.Text, nil
	}
	file, err := conversation.CreateOutput("resource-*")
	if err != nil {
		return "", err
	}
	defer file.Close()
	if _, err := file.Write(c.Blob); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s: %d bytes of %s, saved to %s", c.URI, len(c.Blob), cmp.Or(c.MIMEType, http.DetectContentType(c.Blob)), file.Name()), nil
}
