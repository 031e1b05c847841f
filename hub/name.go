package hub

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

var (
	repositoryPattern = regexp.MustCompile(`^(\w[\w.-]*/)?\w[\w.-]*$`)
	// revisionPattern knows the hub's own references, which have slashes. Others write a slash as %2F.
	revisionPattern = regexp.MustCompile(`^(refs/(?:pr|convert)/[^/]+|[^/]*)(.*)$`)
	commitPattern   = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// parseName splits hf:OWNER/NAME[@REVISION][/FILE].
func parseName(name string) (repository, revision, file string, err error) {
	owner, rest, _ := strings.Cut(strings.TrimPrefix(name, Prefix), "/")
	end := strings.IndexAny(rest+"/", "@/")
	repository, revision, rest = owner+"/"+rest[:end], "main", rest[end:]
	if after, ok := strings.CutPrefix(rest, "@"); ok {
		revision = ""
		if parts := revisionPattern.FindStringSubmatch(after); parts != nil {
			revision, err = url.PathUnescape(parts[1])
			rest = parts[2]
		}
	}
	file = strings.Trim(rest, "/")
	// The cache could not tell the separator in a name from its own.
	if err != nil || !repositoryPattern.MatchString(repository) || strings.Contains(repository, cacheSeparator) || !isFileName(revision) || file != "" && !isFileName(file) {
		return "", "", "", errors.New("a model on the hub is named " + Prefix + "OWNER/NAME[@REVISION][/FILE]")
	}
	return repository, revision, file, nil
}
