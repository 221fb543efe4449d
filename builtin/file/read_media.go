package file

import (
	"context"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/media"
)

type imageFile struct {
	Base64       []byte     `json:"base64"`
	Type         string     `json:"type"`
	OriginalSize int        `json:"originalSize"`
	Dimensions   dimensions `json:"dimensions"`
}

type dimensions struct {
	OriginalWidth  int `json:"originalWidth"`
	OriginalHeight int `json:"originalHeight"`
	DisplayWidth   int `json:"displayWidth"`
	DisplayHeight  int `json:"displayHeight"`
}

type pdfFile struct {
	FilePath     string `json:"filePath"`
	Base64       []byte `json:"base64"`
	OriginalSize int    `json:"originalSize"`
}

func (r *reading) image(data []byte) (*tool.Result, error) {
	picture, err := media.ReadImage(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.path.Given, err)
	}
	r.memory.saw(r.path, xxhash.Sum64(data), &page{first: 1})
	return respond(&tool.Result{Content: picture.Blocks()}, "image", func() imageFile {
		return imageFile{picture.Data, picture.MIMEType, len(data), dimensions{picture.Original.X, picture.Original.Y, picture.Shown.X, picture.Shown.Y}}
	}), nil
}

func (r *reading) pdf(ctx context.Context, reader *media.PDFReader, data []byte, wanted string) (*tool.Result, error) {
	pages, err := media.ParsePages(wanted)
	if err != nil {
		return nil, err
	}
	document, err := reader.Read(ctx, data, pages)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.path.Given, err)
	}
	result := &tool.Result{Content: document.Blocks}
	if last := document.Shown.Last; last < document.Total && last != pages.Last {
		result.Add(fmt.Sprintf(`[Pages %d-%d of %d. Continue with pages="%d-".]`, document.Shown.First, last, document.Total, last+1))
	}
	return respond(result, "pdf", func() pdfFile { return pdfFile{r.path.Given, data, len(data)} }), nil
}
