package packcache

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/platform/mapped"
)

// standIn identifies a Source by its contents, or by its place in a file and that file's contents.
func (c *Cache) standIn(pointer any) []byte {
	source, ok := pointer.(Source)
	if !ok {
		return nil
	}
	data, description := source.Contents()
	file, offset := mapped.Locate(data)
	if file == nil {
		return fmt.Appendf(nil, "%s %x", description, sha256.Sum256(data))
	}
	c.read = append(c.read, file)
	if _, known := c.digests[file]; !known {
		c.digests[file] = c.digestOf(file)
	}
	return fmt.Appendf(nil, "%s %x %d %d", description, c.digests[file], offset, len(data))
}

// digestOf hashes a file, which takes about as long as packing it. So the hash is an entry too, under the file's stamp.
func (c *Cache) digestOf(file *mapped.File) (digest [sha256.Size]byte) {
	id, settled := c.idOf(fmt.Sprintf("digest %v %x", file.Stamp, sample(file.Bytes))), file.Stamp.Settled()
	if c.fetch(id, &digest) {
		return digest
	}
	hash := sha256.New()
	for piece := range slices.Chunk(file.Bytes, 2<<20) {
		hash.Write(piece)
		mapped.Release(piece)
	}
	hash.Sum(digest[:0])
	if settled && !file.Changed() {
		c.store(id, &digest)
	}
	return digest
}

// sample hashes bytes from all over a file. That tells apart the files of two images whose times and inodes are made up alike.
func sample(data []byte) []byte {
	const places, length = 64, 256
	hash := sha256.New()
	for part := range slices.Chunk(data, len(data)/places+1) {
		hash.Write(part[max(len(part)-length, 0):])
	}
	mapped.Release(data)
	return hash.Sum(nil)
}
