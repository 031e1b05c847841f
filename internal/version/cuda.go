//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package version

const cuda = true
