// Package media turns images and PDFs into blocks that a model accepts.
package media

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	_ "image/gif" // registers the decoder
	"image/jpeg"
	"image/png"
	"net/http"
	"slices"

	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // registers the decoder

	"github.com/toolgate/toolgate/internal/tool"
)

const (
	// MaxInput is the largest image or PDF worth reading.
	MaxInput = 100 << 20

	maxPixels     = 64_000_000
	maxSide       = 2000
	maxImageBytes = 1 << 20
)

// Kind is a sort of content.
type Kind uint8

// The kinds that [Sniff] tells apart.
const (
	Other Kind = iota
	Image
	PDF
)

// Sniff tells from its first bytes what data is.
func Sniff(data []byte) Kind {
	switch http.DetectContentType(data) {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return Image
	case "application/pdf":
		return PDF
	}
	return Other
}

// Picture is an image that a model accepts.
type Picture struct {
	tool.Block
	// Original and Shown are the sizes in pixels before and after shrinking.
	Original, Shown image.Point
}

// Blocks returns the image, and a note of its true size if it was shrunk.
func (p *Picture) Blocks() []tool.Block {
	if p.Original == p.Shown {
		return []tool.Block{p.Block}
	}
	note := fmt.Sprintf("[The image is %dx%d pixels, shown at %dx%d.]", p.Original.X, p.Original.Y, p.Shown.X, p.Shown.Y)
	return []tool.Block{p.Block, {Text: note}}
}

// ReadImage checks a PNG, JPEG, GIF or WebP image and shrinks it if need be. It is
// always decoded in full: one broken image makes a model's API refuse every later request.
func ReadImage(data []byte) (*Picture, error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, brokenImage(err)
	}
	if pixels := int64(config.Width) * int64(config.Height); pixels > maxPixels || pixels == 0 {
		return nil, fmt.Errorf("the image is %dx%d pixels, and the limit is 1 to %d million; crop or shrink it first", config.Width, config.Height, maxPixels/1_000_000)
	}
	decoded, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, brokenImage(err)
	}
	size := image.Pt(config.Width, config.Height)
	if max(size.X, size.Y) <= maxSide && len(data) <= maxImageBytes {
		return &Picture{Block: tool.Block{Data: data, MIMEType: "image/" + format}, Original: size, Shown: size}, nil
	}
	picture, err := fit(decoded, format != "jpeg", maxImageBytes)
	if err == nil && format == "jpeg" {
		// The segment says which way up a photograph goes.
		picture.Data = slices.Insert(picture.Data, 2, exifSegment(data)...)
	}
	return picture, err
}

func brokenImage(err error) error {
	return fmt.Errorf("the image is damaged or of an unsupported variant (%w); convert it to PNG or JPEG", err)
}

// fit encodes an image within maxSide and limit bytes, as PNG if that is wanted and small enough.
func fit(source image.Image, tryPNG bool, limit int) (*Picture, error) {
	picture := &Picture{Original: source.Bounds().Size()}
	quick := png.Encoder{CompressionLevel: png.BestSpeed}
	for side := maxSide; ; side = side * 3 / 4 {
		source = shrink(source, side)
		picture.Shown = source.Bounds().Size()
		var out bytes.Buffer
		if tryPNG && quick.Encode(&out, source) == nil && out.Len() <= limit {
			picture.Block = tool.Block{Data: out.Bytes(), MIMEType: "image/png"}
			return picture, nil
		}
		tryPNG = false
		out.Reset()
		if err := jpeg.Encode(&out, onWhite(source), &jpeg.Options{Quality: 80}); err != nil {
			return nil, brokenImage(err)
		}
		if out.Len() <= limit {
			picture.Block = tool.Block{Data: out.Bytes(), MIMEType: "image/jpeg"}
			return picture, nil
		}
	}
}

// onWhite fills what is transparent, which JPEG would turn black.
func onWhite(source image.Image) image.Image {
	flat := image.NewRGBA(source.Bounds())
	draw.Draw(flat, flat.Rect, image.NewUniform(color.White), image.Point{}, draw.Src)
	draw.Draw(flat, flat.Rect, source, flat.Rect.Min, draw.Over)
	return flat
}

func exifSegment(jpegData []byte) []byte {
	const startOfScan, app1 = 0xDA, 0xE1
	for rest := jpegData[2:]; len(rest) > 4 && rest[0] == 0xFF && rest[1] != startOfScan; {
		segment := rest[:min(len(rest), 2+int(binary.BigEndian.Uint16(rest[2:])))]
		if rest[1] == app1 && len(segment) > 4 && bytes.HasPrefix(segment[4:], []byte("Exif")) {
			return segment
		}
		rest = rest[len(segment):]
	}
	return nil
}
