"""What `ringprint-cc` and `ringprint-c++` do, and the objects and programs that they write."""
