package serve

import (
	"net/http"
	"regexp"

	"go.uber.org/zap"
)

// idHeaders are the only parts of a request that reach the log. A value of another form is ignored.
var idHeaders = []struct {
	header, field string
	form          *regexp.Regexp
}{
	{"X-Request-Id", "request_id", regexp.MustCompile(`^[ -~]{1,128}$`)},
	// W3C Trace Context: version, trace, parent and flags, to which a later version may add.
	{"Traceparent", "traceparent", regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-[0-9a-f-]{1,72})?$`)},
}

// echoIDs copies a request's ids to its answer, and returns them as fields for the log.
func echoIDs(answer, request http.Header) (fields []zap.Field) {
	for _, id := range idHeaders {
		if value := request.Get(id.header); id.form.MatchString(value) {
			answer.Set(id.header, value)
			fields = append(fields, zap.String(id.field, value))
		}
	}
	return fields
}
