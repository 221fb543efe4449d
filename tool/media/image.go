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

	"github.com/toolgate/toolgate/tool"
)

const (
	// MaxInput is the largest image or PDF worth reading.
	MaxInput = 100 << 20

	maxPixels     = 64_000_000
	maxInputSide  = 65_535
	maxSide       = 2000
	maxImageBytes = 1 << 20

	markerProgressive, markerScan, markerApp1 = 0xC2, 0xDA, 0xE1
	// Offsets in a PNG file: of its first chunk's type, and of two fields of that chunk.
	pngFirstChunk, pngDepth, pngInterlace = 12, 24, 28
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
	size := image.Pt(config.Width, config.Height)
	if err := checkSize(size, needsMoreMemory(data, format)); err != nil {
		return nil, err
	}
	decoded, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, brokenImage(err)
	}
	if max(size.X, size.Y) <= maxSide && len(data) <= maxImageBytes {
		return &Picture{Block: tool.Block{Data: data, MIMEType: "image/" + format}, Original: size, Shown: size}, nil
	}
	picture, err := fit(decoded, format != "jpeg", maxImageBytes)
	if err != nil {
		return nil, err
	}
	if format == "jpeg" {
		// The segment says which way up a photograph goes.
		picture.Data = slices.Insert(picture.Data, 2, jpegSegment(data, markerApp1, "Exif")...)
	}
	return picture, nil
}

func checkSize(size image.Point, costly bool) error {
	limit := int64(maxPixels)
	if costly {
		limit /= 2
	}
	if pixels := int64(size.X) * int64(size.Y); pixels > limit || pixels == 0 || max(size.X, size.Y) > maxInputSide {
		return fmt.Errorf("the image is %dx%d pixels, and the limit for its kind is 1 to %d million, and %d a side; crop or shrink it first",
			size.X, size.Y, limit/1_000_000, maxInputSide)
	}
	return nil
}

// needsMoreMemory reports whether decoding takes eight bytes or more for a pixel.
func needsMoreMemory(data []byte, format string) bool {
	switch format {
	case "png":
		headerIsFirst := string(data[pngFirstChunk:][:4]) == "IHDR"
		return !headerIsFirst || data[pngDepth] > 8 || data[pngInterlace] != 0
	case "jpeg":
		return jpegSegment(data, markerProgressive, "") != nil
	}
	return false
}

func brokenImage(err error) error {
	return fmt.Errorf("the image is damaged or of an unsupported variant (%w); convert it to PNG or JPEG", err)
}

// fit encodes an image within maxSide and limit bytes, as PNG if that is wanted and small enough.
func fit(source image.Image, tryPNG bool, limit int) (*Picture, error) {
	picture := &Picture{Original: source.Bounds().Size()}
	for side := maxSide; ; side = side * 3 / 4 {
		source = shrink(source, side)
		picture.Shown = source.Bounds().Size()
		if tryPNG {
			if data, ok := encodePNG(source, limit); ok {
				picture.Block = tool.Block{Data: data, MIMEType: "image/png"}
				return picture, nil
			}
		}
		tryPNG = false
		var out bytes.Buffer
		if err := jpeg.Encode(&out, onWhite(source), &jpeg.Options{Quality: 80}); err != nil {
			return nil, brokenImage(err)
		}
		if out.Len() <= limit {
			picture.Block = tool.Block{Data: out.Bytes(), MIMEType: "image/jpeg"}
			return picture, nil
		}
	}
}

func encodePNG(source image.Image, limit int) ([]byte, bool) {
	var out bytes.Buffer
	err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, source)
	return out.Bytes(), err == nil && out.Len() <= limit
}

// onWhite fills what is transparent, which JPEG would turn black.
func onWhite(source image.Image) image.Image {
	flat := image.NewRGBA(source.Bounds())
	draw.Draw(flat, flat.Rect, image.NewUniform(color.White), image.Point{}, draw.Src)
	draw.Draw(flat, flat.Rect, source, flat.Rect.Min, draw.Over)
	return flat
}

// jpegSegment returns the first segment before the pixels that has a marker and starts with prefix, or nil.
func jpegSegment(data []byte, marker byte, prefix string) []byte {
	for rest := data[2:]; len(rest) > 4 && rest[0] == 0xFF && rest[1] != markerScan; {
		if rest[1] == 0xFF {
			rest = rest[1:] // padding
			continue
		}
		end := 2 + int(binary.BigEndian.Uint16(rest[2:]))
		if end < 4 || end > len(rest) {
			break
		}
		if rest[1] == marker && bytes.HasPrefix(rest[4:end], []byte(prefix)) {
			return rest[:end]
		}
		rest = rest[end:]
	}
	return nil
}
