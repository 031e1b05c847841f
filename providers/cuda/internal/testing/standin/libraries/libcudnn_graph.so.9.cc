// cuDNN needs this library to be there. Its stand-in has all the functions itself.
