package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"
)

// With these the hub describes a file that it redirects to.
const linkedHash, linkedSize = "X-Linked-Etag", "X-Linked-Size"

// A large file is known by its SHA-256, and a small one by git's SHA-1.
var hashPattern = regexp.MustCompile(`^[0-9a-f]{40}([0-9a-f]{24})?$`)

// blob is a file on the hub.
type blob struct {
	file, path, hash string
	size             int64
}

// download puts a file into the cache, and links to it from local.
func (r *remote) download(ctx context.Context, file, local string) (err error) {
	b, err := r.locate(ctx, file)
	if err != nil {
		return err
	}
	unlock, err := r.cache.lock(ctx, b.hash)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	whole := r.cache.path("blobs", b.hash)
	if info, err := os.Stat(whole); err != nil || info.Size() != b.size {
		start, partial := time.Now(), whole+".incomplete"
		if err := r.fill(ctx, b, partial); err != nil {
			return err
		}
		if err := os.Rename(partial, whole); err != nil {
			return err
		}
		r.logger.Info("downloaded", zap.String("repository", r.repository), zap.String("file", file), zap.Int64("bytes", b.size), zap.Duration("took", time.Since(start)))
	}
	return link(whole, local)
}

// uncompressed keeps sizes and ranges those of the file.
func uncompressed() http.Header { return http.Header{"Accept-Encoding": {"identity"}} }

func (r *remote) locate(ctx context.Context, file string) (blob, error) {
	b := blob{file: file, path: (&url.URL{Path: "/" + r.repository + "/resolve/" + r.commit + "/" + file}).EscapedPath()}
	err := r.retry(ctx, func() error {
		return r.send(ctx, request{method: http.MethodHead, path: b.path, header: uncompressed()}, func(response *http.Response) (err error) {
			header := response.Header
			size := header.Get(linkedSize)
			if response.StatusCode == http.StatusOK {
				size = cmp.Or(size, header.Get("Content-Length"))
			}
			b.hash = strings.Trim(strings.TrimPrefix(cmp.Or(header.Get(linkedHash), header.Get("Etag")), "W/"), `"`)
			b.size, err = strconv.ParseInt(size, 10, 64)
			if err != nil || b.size < 0 || !hashPattern.MatchString(b.hash) {
				return fmt.Errorf("%s does not give its size and hash, so it could not be checked", r.home.Host)
			}
			return nil
		})
	})
	return b, err
}

// fill completes and checks a file, of which an earlier run may have left the start.
func (r *remote) fill(ctx context.Context, b blob, partial string) (err error) {
	file, err := os.OpenFile(partial, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var furthest int64
	// What an earlier run left may be the damaged part, so a mismatch is worth one more try.
	for range 2 {
		err := r.retry(ctx, func() error {
			done, err := r.resume(ctx, b, file)
			if failure, ok := errors.AsType[*transient](err); ok {
				failure.progressed, furthest = done > furthest, max(done, furthest)
			}
			return err
		})
		if err != nil {
			return err
		}
		sum, err := b.sum(file)
		if err != nil || sum == b.hash {
			return cmp.Or(err, file.Sync())
		}
		if err := file.Truncate(0); err != nil {
			return err
		}
	}
	return fmt.Errorf("it arrived damaged twice: its hash is not %s", b.hash)
}

// resume asks for what the file lacks, and returns how much it has then.
func (r *remote) resume(ctx context.Context, b blob, file *os.File) (done int64, err error) {
	done, err = file.Seek(0, io.SeekEnd)
	if err != nil || done >= b.size {
		return done, err
	}
	header := uncompressed()
	if done > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", done))
	}
	err = r.send(ctx, request{method: http.MethodGet, path: b.path, header: header}, func(response *http.Response) error {
		switch response.StatusCode {
		case http.StatusPartialContent:
		case http.StatusOK: // the server knows no ranges
			done = 0
		default:
			return fmt.Errorf("%s answers with status %d", response.Request.URL.Host, response.StatusCode)
		}
		const step = 256 << 10
		for done < b.size {
			n, err := io.CopyN(io.NewOffsetWriter(file, done), response.Body, min(step, b.size-done))
			done += n
			if errors.Is(err, io.EOF) {
				return &transient{error: fmt.Errorf("it ends after %d of %d bytes", done, b.size)}
			} else if err != nil {
				return err
			}
			if r.progress != nil {
				r.progress(Progress{b.file, done, b.size})
			}
		}
		return nil
	})
	return done, err
}

// sum hashes all that the file holds, as the hub does.
func (b blob) sum(file *os.File) (string, error) {
	hash := sha256.New()
	if len(b.hash) == 2*sha1.Size {
		hash = sha1.New()
		fmt.Fprintf(hash, "blob %d\x00", b.size)
	}
	_, err := io.Copy(hash, io.NewSectionReader(file, 0, b.size+1))
	return hex.EncodeToString(hash.Sum(nil)), err
}
