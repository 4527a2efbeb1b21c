# It changes TensorFlow for the whole process, so it runs only when it is named, as test_op.py does.
collect_ignore = ["tf_device"]
