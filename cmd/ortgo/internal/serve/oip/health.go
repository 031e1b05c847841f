package oip

// ParseHealthRequest reads a HealthCheckRequest of gRPC's health service.
func ParseHealthRequest(message []byte) (service string, err error) {
	service, _, err = ParseModelName(message) // the name is the first field of both
	return service, err
}

// HealthProto returns a HealthCheckResponse.
func HealthProto(status uint64) []byte {
	return numberProto(status)
}
