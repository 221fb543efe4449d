package notify

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const maxFileBytes = 10 << 20

type fileInput struct {
	Path    string `json:"file_path"`
	Caption string `json:"caption,omitempty"`
}

func fileTool() *tool.Tool {
	spec := tool.Spec{
		Name: "SendUserFile", Family: family, Deferred: true, ReadOnly: true, NeedsWorkspace: true, PagesItself: true,
		Description: "Hand the user a finished file, such as a report or a chart, of up to 10 MB. To see a file yourself, use Read.",
	}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in fileInput) (*tool.Plan, error) {
		path, err := call.Path(in.Path)
		if err != nil {
			return nil, err
		}
		return &tool.Plan{Effects: []effect.Effect{effect.Reads(path)}, Run: func(context.Context) (*tool.Result, error) {
			file, info, err := atomicfile.OpenRegular(path)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			result := tool.Text(strings.TrimSpace(fmt.Sprintf("For the user: %s (%d bytes)\n%s", path.Given, info.Size(), in.Caption)))
			if call.Client == nil {
				return result, nil // the person is at this machine, and the path is all that they need
			}
			data, err := atomicfile.ReadAll(file, info, maxFileBytes)
			if err != nil {
				return nil, err
			}
			result.Content = append(result.Content, resource(path, data))
			return result, nil
		}}, nil
	})
}

func resource(path fspath.Path, data []byte) tool.Block {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path.Given), "/")}
	block := tool.Block{URI: uri.String(), MIMEType: http.DetectContentType(data)}
	if strings.HasPrefix(block.MIMEType, "text/") && utf8.Valid(data) {
		block.Text = string(data)
	} else {
		block.Data = data
	}
	return block
}
