package generate

import "context"

func openDecoder(_ context.Context, f *folder) (engine, error) {
	return nil, f.unsupported("it is a decoder-only model")
}
