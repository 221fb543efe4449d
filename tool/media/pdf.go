package media

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klippa-app/go-pdfium"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/toolgate/toolgate/tool"
)

const (
	defaultPages = 10
	maxPages     = 20
	maxPDFText   = 64 << 10
	// A page with less text than this is a scan or a figure, perhaps with a stamp or a number on it.
	leastPageText = 20
	pageSide      = 1568
	maxPageBytes  = 400 << 10
	pdfTimeout    = time.Minute
	// engineMemoryPages, of 64 KB each, is 384 MB.
	engineMemoryPages = 6 << 10
)

// The ways in which a PDF cannot be read.
var (
	ErrPDFLocked  = errors.New("the PDF is locked with a password; save an unlocked copy and read that")
	ErrPDFDamaged = errors.New("the PDF is damaged and cannot be opened")
	ErrPDFEngine  = errors.New("the built-in PDF engine could not start; the file may be fine")
)

// PDFReader reads PDFs with PDFium, run as WebAssembly with no files or network.
// The engine starts on first use. It is safe for concurrent use.
type PDFReader struct {
	engine func() (pdfium.Pool, error)
}

// NewPDFReader keeps the compiled engine in cacheDir, which saves seconds on later starts. It may be "".
func NewPDFReader(cacheDir string) *PDFReader {
	return &PDFReader{engine: sync.OnceValues(func() (pdfium.Pool, error) {
		if cacheDir != "" {
			if cache, err := wazero.NewCompilationCacheWithDir(cacheDir); err == nil {
				if pool, err := startEngine(cache); err == nil {
					return pool, nil
				}
			}
		}
		// A cache that is read-only or damaged only costs time.
		return startEngine(nil)
	})}
}

func startEngine(cache wazero.CompilationCache) (pdfium.Pool, error) {
	ctx := experimental.WithMemoryAllocator(context.Background(), experimental.MemoryAllocatorFunc(newEngineMemory))
	return webassembly.Init(webassembly.Config{
		Context:  experimental.WithCompilationWorkers(ctx, 4),
		MaxTotal: 2,
		FSConfig: wazero.NewFSConfig(),
		Stdout:   io.Discard,
		Stderr:   io.Discard,
		RuntimeConfig: wazero.NewRuntimeConfig().
			WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
			WithMemoryLimitPages(engineMemoryPages).
			WithCloseOnContextDone(true).
			WithCompilationCache(cache),
	})
}

// engineMemory grows in one leap once it is large. Growing step by step leaves copies
// that add up to several times the limit, and pages that are never touched cost nothing.
type engineMemory struct {
	data  []byte
	limit uint64
}

func newEngineMemory(_, limit uint64) experimental.LinearMemory { return &engineMemory{limit: limit} }

func (m *engineMemory) Reallocate(size uint64) []byte {
	const large = 64 << 20
	if size > uint64(cap(m.data)) {
		room := size + size/2
		if room > large {
			room = m.limit
		}
		m.data = append(make([]byte, 0, room), m.data...)
	}
	m.data = m.data[:size]
	return m.data
}

func (m *engineMemory) Free() {}

// Pages is a range of pages, counted from 1. The zero value asks for the first few.
type Pages struct{ First, Last int }

// ParsePages reads "3", "1-5", "7-" or "".
func ParsePages(text string) (Pages, error) {
	if text == "" {
		return Pages{}, nil
	}
	from, to, isRange := strings.Cut(strings.ReplaceAll(text, " ", ""), "-")
	first, err := strconv.Atoi(from)
	last := first
	if isRange && to == "" {
		last = first + maxPages - 1
	} else if isRange && err == nil {
		last, err = strconv.Atoi(to)
	}
	switch {
	case err != nil || first < 1 || last < first:
		return Pages{}, fmt.Errorf(`pages must be like "3" or "1-5", counted from 1, not %.40q`, text)
	case last-first >= maxPages:
		return Pages{}, fmt.Errorf("at most %d pages can be read in one call; ask for %d-%d first", maxPages, first, first+maxPages-1)
	}
	return Pages{first, last}, nil
}

// Document is part of a PDF: each page's text, or its image where it has next to none.
type Document struct {
	Blocks []tool.Block
	// Shown can end before the range asked for, at the last page or at the cap on text.
	Shown Pages
	Total int
}

// Read extracts pages from a PDF.
func (r *PDFReader) Read(ctx context.Context, data []byte, pages Pages) (*Document, error) {
	pool, err := r.engine()
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", ErrPDFEngine, err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, pdfTimeout, errors.New("the PDF took over a minute to read; ask for fewer pages"))
	defer cancel()
	engine, err := pool.GetInstanceWithContext(ctx)
	if err != nil {
		return nil, errors.Join(context.Cause(ctx), fmt.Errorf("%w (%w)", ErrPDFEngine, err))
	}
	// Each document gets an instance of its own, so one cannot corrupt or read another.
	stopWatching := context.AfterFunc(ctx, func() { _ = engine.Kill() })
	document, err := extract(engine, data, pages)
	if !stopWatching() {
		return nil, context.Cause(ctx)
	}
	_ = engine.Close()
	return document, err
}

func extract(engine pdfium.Pdfium, data []byte, pages Pages) (*Document, error) {
	opened, err := engine.OpenDocument(&requests.OpenDocument{FileReader: bytes.NewReader(data), FileReaderSize: int64(len(data))})
	if errors.Is(err, pdferrors.ErrPassword) || errors.Is(err, pdferrors.ErrSecurity) {
		return nil, ErrPDFLocked
	}
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", ErrPDFDamaged, err)
	}
	count, err := engine.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: opened.Document})
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", ErrPDFDamaged, err)
	}
	if pages == (Pages{}) {
		pages = Pages{1, defaultPages}
	}
	if pages.First > count.PageCount {
		return nil, fmt.Errorf("there is no page %d: the PDF has %d", pages.First, count.PageCount)
	}
	document := &Document{Shown: Pages{First: pages.First}, Total: count.PageCount}
	for number, size := pages.First, 0; number <= min(pages.Last, document.Total); number++ {
		text, picture, err := readPage(engine, opened.Document, number)
		if err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n") // the engine's stack follows
			text = fmt.Sprintf("[This page is damaged, or needs more than %d MB of memory: %s]", engineMemoryPages>>4, cause)
		}
		size += len(text)
		if size > maxPDFText && number > pages.First {
			break
		}
		if len(text) > maxPDFText {
			text = strings.ToValidUTF8(text[:maxPDFText], "") + "\n[The page's text is cut here; a program such as pdftotext gives the rest.]"
		}
		document.Blocks = append(document.Blocks, tool.Block{Text: fmt.Sprintf("--- Page %d of %d ---\n%s", number, document.Total, text)})
		if picture != nil {
			document.Blocks = append(document.Blocks, picture.Block)
		}
		document.Shown.Last = number
	}
	return document, nil
}

func readPage(engine pdfium.Pdfium, document references.FPDF_DOCUMENT, number int) (string, *Picture, error) {
	page := requests.Page{ByIndex: &requests.PageByIndex{Document: document, Index: number - 1}}
	found, err := engine.GetPageText(&requests.GetPageText{Page: page})
	if err != nil {
		return "", nil, err
	}
	text := strings.TrimSpace(strings.ReplaceAll(found.Text, "\r\n", "\n"))
	if len(text) >= leastPageText {
		return text, nil, nil
	}
	rendered, err := engine.RenderPageInPixels(&requests.RenderPageInPixels{Page: page, Width: pageSide, Height: pageSide})
	if err != nil {
		return "", nil, err
	}
	defer rendered.Cleanup()
	picture, err := fit(rendered.Result.RenderedImage, false, maxPageBytes)
	return text, picture, err
}
